#include "member/common/rpc/json_request.h"

#include <absl/numeric/int128.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

namespace quorate::rpc {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Reflection;

bool TakeOneOf(std::string_view characters, std::string_view& text) {
  const bool found = !text.empty() && characters.find(text[0]) != std::string_view::npos;
  if (found) text.remove_prefix(1);
  return found;
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// Nothing if there are more digits than any 64-bit number has.
std::optional<absl::int128> ValueOfDigits(std::string_view digits) {
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  if (digits.size() > std::numeric_limits<uint64_t>::digits10 + 1) return std::nullopt;
  absl::int128 value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

// The exact value of a JSON number that is whole, such as 15, 15.0 or 1.5e1.
std::optional<absl::int128> WholeNumber(std::string_view text) {
  const bool negative = TakeOneOf("-", text);
  std::string digits(TakeDigits(text));
  if (digits.empty() || (digits.size() > 1 && digits[0] == '0')) return std::nullopt;
  absl::int128 exponent = 0;
  if (TakeOneOf(".", text)) {
    const std::string_view fraction = TakeDigits(text);
    if (fraction.empty()) return std::nullopt;
    digits += fraction;
    exponent -= fraction.size();
  }
  if (TakeOneOf("eE", text)) {
    const bool down = text.starts_with('-');
    TakeOneOf("+-", text);
    const std::string_view power = TakeDigits(text);
    const std::optional<absl::int128> value = ValueOfDigits(power);
    if (power.empty() || !value) return std::nullopt;
    exponent += down ? -*value : *value;
  }
  if (!text.empty()) return std::nullopt;
  for (; digits.ends_with('0'); digits.pop_back()) ++exponent;
  if (digits.empty()) return 0;
  if (exponent < 0 || exponent > std::numeric_limits<uint64_t>::digits10) return std::nullopt;
  const auto value = ValueOfDigits(digits.append(static_cast<size_t>(exponent), '0'));
  return value && negative ? -*value : value;
}

// Either alphabet, with or without padding, and wrapped into lines or not.
std::optional<std::string> DecodeBase64(std::string text) {
  std::erase_if(text, [](char c) { return c == '\r' || c == '\n'; });
  bool url_safe = false;
  for (const char c : text) {
    // Abseil would skip white space, and take a dot for padding.
    if (c == '.' || absl::ascii_isspace(c)) return std::nullopt;
    url_safe |= c == '-' || c == '_';
  }
  std::string bytes;
  const bool decoded =
      url_safe ? absl::WebSafeBase64Unescape(text, &bytes) : absl::Base64Unescape(text, &bytes);
  return decoded ? std::optional(std::move(bytes)) : std::nullopt;
}

const FieldDescriptor* FieldNamed(const google::protobuf::Descriptor& type,
                                  const std::string& name) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->json_name() == name || type.field(i)->name() == name) return type.field(i);
  }
  return nullptr;
}

// Takes the events of nlohmann's parser. Each method returns false to stop it.
class MessageBuilder {
 public:
  explicit MessageBuilder(google::protobuf::Message& root) : root_(root) {}
  const std::string& error() const { return error_; }

  bool start_object(size_t /*size*/) {
    if (open_.empty()) return Open(root_);
    if (Skips()) return SkipDeeper(1);
    if (!BeginValue() || field()->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) return Invalid();
    return Open(field()->is_repeated() ? *reflection().AddMessage(message(), field())
                                       : *reflection().MutableMessage(message(), field()));
  }

  bool key(const std::string& name) {
    if (skipped_depth_ > 0) return true;
    Object& object = open_.back();
    object.field = FieldNamed(*message()->GetDescriptor(), name);
    if (object.field == nullptr) return true;
    if (std::ranges::count(object.seen, object.field) > 0) return Fail("is given twice");
    object.seen.push_back(object.field);
    return true;
  }

  bool end_object() {
    if (skipped_depth_ > 0) return SkipDeeper(-1);
    open_.pop_back();
    return true;
  }

  bool start_array(size_t /*size*/) {
    if (open_.empty()) return Invalid();
    if (Skips()) return SkipDeeper(1);
    return (field()->is_repeated() && !std::exchange(open_.back().inside_list, true)) || Invalid();
  }

  bool end_array() {
    if (skipped_depth_ > 0) return SkipDeeper(-1);
    open_.back().inside_list = false;
    return true;
  }

  bool null() { return Skips() || (!open_.empty() && !open_.back().inside_list) || Invalid(); }

  bool boolean(bool value) {
    if (Skips()) return true;
    if (!BeginValue() || field()->cpp_type() != FieldDescriptor::CPPTYPE_BOOL) return Invalid();
    return Store(&Reflection::SetBool, &Reflection::AddBool, value);
  }

  bool number_integer(int64_t value) { return Number(value); }
  bool number_unsigned(uint64_t value) { return Number(value); }
  bool number_float(double /*rounded*/, const std::string& text) {
    return Number(WholeNumber(text));
  }

  bool string(std::string& text) {
    if (Skips()) return true;
    if (!BeginValue()) return Invalid();
    if (field()->type() == FieldDescriptor::TYPE_ENUM) {
      // An unknown name is ignored, as an unknown field is.
      const auto* value = field()->enum_type()->FindValueByName(text);
      return value == nullptr || Number(value->number());
    }
    if (field()->cpp_type() != FieldDescriptor::CPPTYPE_STRING) return Number(WholeNumber(text));
    std::optional<std::string> value = std::move(text);
    if (field()->type() == FieldDescriptor::TYPE_BYTES) value = DecodeBase64(*std::move(value));
    if (!value) return Fail("is not in base64");
    return Store(&Reflection::SetString, &Reflection::AddString, *std::move(value));
  }

  // JSON text has no such values.
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }

  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& /*error*/) {
    error_ = fmt::format("the text is not valid JSON at byte {}", position);
    return false;
  }

 private:
  struct Object {
    google::protobuf::Message* message;
    // The field whose value comes next. Null for an unknown field.
    const FieldDescriptor* field = nullptr;
    bool inside_list = false;
    std::vector<const FieldDescriptor*> seen = {};
  };

  google::protobuf::Message* message() const { return open_.back().message; }
  const FieldDescriptor* field() const { return open_.back().field; }
  const Reflection& reflection() const { return *message()->GetReflection(); }
  bool Skips() const { return !open_.empty() && field() == nullptr; }

  bool SkipDeeper(int levels) {
    skipped_depth_ += levels;
    return true;
  }

  bool Open(google::protobuf::Message& message) {
    open_.push_back({&message});
    return true;
  }

  // Whether a value that is not a list may come now.
  bool BeginValue() {
    if (open_.empty() || field()->is_repeated() != open_.back().inside_list) return false;
    const auto* oneof = field()->containing_oneof();
    if (oneof == nullptr || !reflection().HasOneof(*message(), oneof)) return true;
    return Fail(fmt::format("cannot be given with {}",
                            reflection().GetOneofFieldDescriptor(*message(), oneof)->name()));
  }

  bool Number(std::optional<absl::int128> value) {
    if (Skips()) return true;
    if (!BeginValue() || !value) return Invalid();
    switch (field()->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT64:
        return StoreIfFits<int64_t>(&Reflection::SetInt64, &Reflection::AddInt64, *value);
      case FieldDescriptor::CPPTYPE_UINT64:
        return StoreIfFits<uint64_t>(&Reflection::SetUInt64, &Reflection::AddUInt64, *value);
      case FieldDescriptor::CPPTYPE_INT32:
        return StoreIfFits<int32_t>(&Reflection::SetInt32, &Reflection::AddInt32, *value);
      case FieldDescriptor::CPPTYPE_UINT32:
        return StoreIfFits<uint32_t>(&Reflection::SetUInt32, &Reflection::AddUInt32, *value);
      case FieldDescriptor::CPPTYPE_ENUM:
        return StoreIfFits<int>(&Reflection::SetEnumValue, &Reflection::AddEnumValue, *value);
      default:
        return Invalid();
    }
  }

  template <typename Integer>
  bool StoreIfFits(auto set, auto add, absl::int128 value) {
    using Limits = std::numeric_limits<Integer>;
    if (value < Limits::min() || value > Limits::max()) return Fail("is out of range");
    return Store(set, add, static_cast<Integer>(value));
  }

  bool Store(auto set, auto add, auto value) {
    (reflection().*(field()->is_repeated() ? add : set))(message(), field(), std::move(value));
    return true;
  }

  bool Invalid() {
    if (open_.empty()) error_ = "the text is not an object";
    if (!error_.empty()) return false;
    return Fail(fmt::format("must be {} {}", field()->is_repeated() ? "a list of" : "of the type",
                            field()->type_name()));
  }

  bool Fail(std::string_view problem) {
    error_ = fmt::format("the field {} {}", field()->name(), problem);
    return false;
  }

  google::protobuf::Message& root_;
  std::vector<Object> open_;
  // How many objects and arrays are open within the value of an unknown field.
  int skipped_depth_ = 0;
  std::string error_;
};

}  // namespace

absl::Status ParseJsonRequest(std::string_view text, google::protobuf::Message& message) {
  MessageBuilder builder(message);
  if (nlohmann::json::sax_parse(text, &builder)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("the body is not a {} in JSON, with keys and values in base64: {}",
                  message.GetTypeName(), builder.error()));
}

}  // namespace quorate::rpc

#include "member/audit/details.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/common/reports/json.h"

namespace quorate::audit {
namespace {

using google::protobuf::FieldDescriptor;
using reports::Json;

// clang-format off
constexpr std::string_view kShownFields[] = {
    // Keys and leases.
    "key", "range_end", "revision", "start_revision", "create_request", "lease", "id", "ttl",
    "compare", "success", "failure", "request_range", "request_put", "request_delete_range",
    "request_txn", "leader",
    // Auth and quotas.
    "name", "user", "role", "perm", "permtype", "prefix", "limit",
    // Members and maintenance.
    "peerurls", "peer_urls", "islearner", "add", "promote", "remove", "move", "targetid", "action",
    "alarm", "memberid", "force"};
// clang-format on

std::string Cut(std::string_view bytes) {
  if (bytes.size() <= kMaxTextBytes) return std::string(bytes);
  return fmt::format("{}...", CutUtf8(bytes, kMaxTextBytes));
}

// etcdctl shows the ids of members and leases in hexadecimal, and JSON cannot hold them as numbers.
Json Number(const FieldDescriptor& field, auto number) {
  const std::string& name = field.lowercase_name();
  const bool is_id =
      name.ends_with("id") || name == "lease" || name == "promote" || name == "remove";
  return is_id ? Json(fmt::format("{:x}", number)) : Json(number);
}

Json ObjectOf(const google::protobuf::Message& message);

Json ListOf(const google::protobuf::Message& message, const FieldDescriptor& field) {
  const auto& reflection = *message.GetReflection();
  Json list = Json::array();
  for (int i = 0; i < reflection.FieldSize(message, &field); ++i) {
    if (field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
      list.push_back(ObjectOf(reflection.GetRepeatedMessage(message, &field, i)));
    } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      list.push_back(Cut(reflection.GetRepeatedString(message, &field, i)));
    }
  }
  return list;
}

void AddField(const google::protobuf::Message& message, const FieldDescriptor& field,
              Json& object) {
  const auto& reflection = *message.GetReflection();
  const std::string& name = field.json_name();
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      object[name] = ObjectOf(reflection.GetMessage(message, &field));
      break;
    case FieldDescriptor::CPPTYPE_STRING:
      reports::SetBytes(object, name, Cut(reflection.GetString(message, &field)));
      break;
    case FieldDescriptor::CPPTYPE_INT64:
      object[name] = Number(field, reflection.GetInt64(message, &field));
      break;
    case FieldDescriptor::CPPTYPE_UINT64:
      object[name] = Number(field, reflection.GetUInt64(message, &field));
      break;
    case FieldDescriptor::CPPTYPE_BOOL:
      object[name] = reflection.GetBool(message, &field);
      break;
    case FieldDescriptor::CPPTYPE_ENUM: {
      const int number = reflection.GetEnumValue(message, &field);
      const auto* known = field.enum_type()->FindValueByNumber(number);
      object[name] = known != nullptr ? Json(known->name()) : Json(number);
      break;
    }
    default:
      break;
  }
}

Json ObjectOf(const google::protobuf::Message& message) {
  Json object = Json::object();
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    if (std::ranges::count(kShownFields, field.lowercase_name()) == 0) continue;
    if (field.is_repeated()) {
      if (Json list = ListOf(message, field); !list.empty())
        object[field.json_name()] = std::move(list);
    } else if (message.GetReflection()->HasField(message, &field) ||
               field.cpp_type() == FieldDescriptor::CPPTYPE_ENUM) {
      AddField(message, field, object);
    }
  }
  return object;
}

std::string OneLine(const Json& json) {
  std::string text = reports::JsonText(json, /*one_line=*/true);
  text.pop_back();
  return text;
}

bool NeedsNoEscape(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }

}  // namespace

std::string DetailsOf(const google::protobuf::Message& request) {
  return OneLine(ObjectOf(request));
}

// Building a JSON object for each write would cost a third of the write.
void AppendText(std::string_view name, std::string_view bytes, std::string& line) {
  if (bytes.size() <= kMaxTextBytes && std::ranges::all_of(bytes, NeedsNoEscape)) {
    line.append(",\"").append(name).append("\":\"").append(bytes).push_back('"');
    return;
  }
  Json object;
  reports::SetBytes(object, std::string(name), Cut(bytes));
  const std::string text = OneLine(object);
  line.append(",").append(text, 1, text.size() - 2);
}

}  // namespace quorate::audit

#include "member/common/rpc/request_parsing.h"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

namespace quorate::rpc {
namespace {

using WireFormat = google::protobuf::internal::WireFormatLite;

constexpr size_t kBudgetBytesPerField = 256;
// A smaller request takes little memory, whatever it holds.
constexpr size_t kUncountedBytes = 512;
// A proxy passes on a few, which a newer cluster may know.
constexpr size_t kKeptUnknownFields = 16;

struct FieldCount {
  size_t all = 0;
  size_t unknown = 0;
};

// Returns false if the bytes are malformed.
bool CountFields(google::protobuf::io::CodedInputStream& input,
                 const google::protobuf::Descriptor& type, FieldCount& count) {
  while (const uint32_t tag = input.ReadTag()) {
    const auto* field = type.FindFieldByNumber(WireFormat::GetTagFieldNumber(tag));
    const WireFormat::WireType kind = WireFormat::GetTagWireType(tag);
    const bool delimited = kind == WireFormat::WIRETYPE_LENGTH_DELIMITED;
    ++count.all;
    // The parser also keeps a known number as unknown, if it comes with the wrong wire type.
    if (field == nullptr || kind != WireFormat::WireTypeForFieldType(
                                        static_cast<WireFormat::FieldType>(field->type()))) {
      ++count.unknown;
    }
    // Skipping a group would not count its fields.
    if (kind == WireFormat::WIRETYPE_START_GROUP || kind == WireFormat::WIRETYPE_END_GROUP)
      continue;
    if (!delimited || field == nullptr || field->message_type() == nullptr) {
      if (!WireFormat::SkipField(&input, tag)) return false;
      continue;
    }
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size)) return false;
    const auto [outer_limit, depth_left] = input.IncrementRecursionDepthAndPushLimit(size);
    if (depth_left < 0 || !CountFields(input, *field->message_type(), count)) return false;
    if (!input.DecrementRecursionDepthAndPopLimit(outer_limit)) return false;
  }
  return true;
}

absl::Status CheckFieldCount(size_t fields, size_t max_fields) {
  if (fields <= max_fields) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("the request has {} fields, and this server's memory allows {}; send less at a "
                  "time, or raise --max-buffer-bytes",
                  fields, max_fields));
}

}  // namespace

size_t MaxRequestFields(const MemoryBudget& buffers) {
  return buffers.limit() / kBudgetBytesPerField;
}

absl::Status ParseRequest(std::string_view bytes, size_t max_fields,
                          google::protobuf::Message& request) {
  const auto malformed = [&] {
    return absl::InternalError(
        fmt::format("grpc: the request is not a valid {}, or nests messages over 100 deep",
                    request.GetTypeName()));
  };
  const int size = static_cast<int>(bytes.size());
  FieldCount count;
  if (bytes.size() > kUncountedBytes) {
    google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                 size);
    if (!CountFields(input, *request.GetDescriptor(), count)) return malformed();
  }
  if (absl::Status few = CheckFieldCount(count.all, max_fields); !few.ok()) return few;
  if (!request.ParseFromArray(bytes.data(), size)) return malformed();
  // A request can wait for a long time, and only its bytes count against the budget.
  if (count.unknown > kKeptUnknownFields) request.DiscardUnknownFields();
  return absl::OkStatus();
}

// Each field but the first of a list follows one of these. Those within strings count too, but keys
// and values are base64, which has neither.
absl::Status CheckJsonFields(std::string_view text, size_t max_fields) {
  if (text.size() <= max_fields) return absl::OkStatus();
  return CheckFieldCount(std::ranges::count(text, ',') + std::ranges::count(text, '{'), max_fields);
}

}  // namespace quorate::rpc

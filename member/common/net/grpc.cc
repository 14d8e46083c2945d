#include "member/common/net/grpc.h"

#include <boost/endian/conversion.hpp>

#include "member/common/base/utf8.h"

namespace quorate::net {
namespace {

constexpr Header kContentType = {"content-type", "application/grpc"};

// Clients drop a call whose headers exceed 8 KiB, and an error can quote the client's own text.
constexpr size_t kMaxStatusBytes = 2000;

std::string Code(const absl::Status& status) { return std::to_string(status.raw_code()); }

std::string PercentEncodedMessage(const absl::Status& status) {
  std::string encoded;
  for (const char c : CutUtf8(Message(status), kMaxStatusBytes)) {
    if (c >= ' ' && c <= '~' && c != '%') {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

}  // namespace

bool IsGrpc(const Exchange& exchange) {
  return exchange.is_http2() && exchange.header("content-type").starts_with(kContentType.value);
}

absl::StatusOr<std::optional<std::string_view>> PeekGrpcMessage(std::string_view input,
                                                                size_t limit) {
  if (input.size() < kGrpcPrefixBytes) return std::nullopt;
  if (input[0] != 0) {
    return absl::UnimplementedError(
        "grpc: compressed messages are not supported; turn compression off");
  }
  const size_t size = GrpcMessageSize(input);
  if (size > limit) return MessageTooLarge(size, limit);
  if (input.size() < kGrpcPrefixBytes + size) return std::nullopt;
  return input.substr(kGrpcPrefixBytes, size);
}

absl::Status MessageTooLarge(size_t size, size_t limit) {
  return absl::ResourceExhaustedError(
      fmt::format("grpc: received message larger than max ({} vs. {})", size, limit));
}

std::string GrpcPrefix(size_t size) {
  std::string prefix(kGrpcPrefixBytes, '\0');
  boost::endian::store_big_u32(reinterpret_cast<unsigned char*>(&prefix[1]), size);
  return prefix;
}

size_t GrpcMessageSize(std::string_view input) {
  return boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&input[1]));
}

std::string NewGrpcFrame(size_t size) {
  std::string frame = GrpcPrefix(size);
  frame.resize(kGrpcPrefixBytes + size);
  return frame;
}

void ReplyGrpc(Exchange& exchange, std::string frame) {
  exchange.Respond(200, {kContentType}, std::move(frame), {{"grpc-status", "0"}});
}

void FailGrpc(Exchange& exchange, const absl::Status& status) {
  exchange.Respond(200,
                   {kContentType,
                    {"grpc-status", Code(status)},
                    {"grpc-message", PercentEncodedMessage(status)}},
                   "", {});
}

void BeginGrpcStream(Exchange& exchange) { exchange.Begin(200, {kContentType}); }

void EndGrpcStream(Exchange& exchange, const absl::Status& status) {
  exchange.End({{"grpc-status", Code(status)}, {"grpc-message", PercentEncodedMessage(status)}});
}

}  // namespace quorate::net

#include "member/common/net/grpc.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <charconv>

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

void FailWithHttpStatus(Exchange& exchange, int http_status, const absl::Status& status) {
  exchange.Respond(http_status,
                   {kContentType,
                    {"grpc-status", Code(status)},
                    {"grpc-message", PercentEncodedMessage(status)}},
                   "", {});
}

// The HTTP status and the error, in grpc-go's order and words.
std::pair<int, absl::Status> CheckGrpcHeaders(const Exchange& exchange) {
  const std::string_view type = exchange.header("content-type");
  const std::string_view suffix = type.substr(kContentType.value.size());
  if (!suffix.empty() && suffix[0] != '+' && suffix[0] != ';') {
    return {415, absl::InvalidArgumentError(
                     fmt::format(R"(invalid gRPC request content-type "{}")", type))};
  }
  constexpr size_t kMaxTimeoutBytes = 9;
  const std::string_view timeout = exchange.header("grpc-timeout");
  if (!timeout.empty() && (timeout.size() > kMaxTimeoutBytes || !ParseGrpcTimeout(timeout))) {
    return {400, absl::InternalError(fmt::format(
                     R"(malformed grpc-timeout: "{}" is not up to 8 digits and a unit)", timeout))};
  }
  if (exchange.method() != "POST") {
    return {405, absl::InternalError(fmt::format(
                     R"(Received a HEADERS frame with :method "{}" which should be POST)",
                     exchange.method()))};
  }
  const std::string_view encoding = exchange.header("grpc-encoding");
  if (encoding.empty() || encoding == "identity" || encoding == "gzip") return {};
  return {200, absl::UnimplementedError(fmt::format(
                   R"(grpc: Decompressor is not installed for grpc-encoding "{}")", encoding))};
}

}  // namespace

bool IsGrpc(const Exchange& exchange) {
  return exchange.is_http2() && exchange.header("content-type").starts_with(kContentType.value);
}

bool AdmitGrpc(Exchange& exchange) {
  const auto [http_status, status] = CheckGrpcHeaders(exchange);
  if (!status.ok()) FailWithHttpStatus(exchange, http_status, status);
  return status.ok();
}

std::optional<Duration> ParseGrpcTimeout(std::string_view text) {
  using namespace std::chrono_literals;
  constexpr std::string_view kUnitNames = "HMSmun";
  constexpr Duration kUnits[] = {1h, 1min, 1s, 1ms, 1us, 1ns};
  const size_t unit = text.empty() ? std::string_view::npos : kUnitNames.find(text.back());
  if (unit == std::string_view::npos) return std::nullopt;
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end() - 1, count);
  if (error != std::errc() || end != text.end() - 1) return std::nullopt;
  return kUnits[unit] *
         static_cast<int64_t>(std::min<uint64_t>(count, Duration::max() / kUnits[unit]));
}

absl::StatusOr<std::optional<std::string_view>> PeekGrpcMessage(std::string_view input,
                                                                size_t limit,
                                                                std::string_view encoding) {
  if (input.size() < kGrpcPrefixBytes) return std::nullopt;
  if (const auto format = static_cast<uint8_t>(input[0]); format > 1) {
    return absl::InternalError(fmt::format("grpc: received unexpected payload format {}", format));
  }
  if (IsCompressedMessage(input) && encoding != "gzip") {
    return absl::InternalError("grpc: compressed flag set with identity or empty encoding");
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

void ReplyGrpcInPieces(Exchange& exchange, Pieces message) {
  const size_t size = SizeOf(message);
  // Copying a small message costs less than queueing its pieces.
  if (size <= MemoryBudget::kOrdinaryBytes) {
    return ReplyGrpc(exchange, Joined(std::move(message), GrpcPrefix(size)));
  }
  BeginGrpcStream(exchange);
  exchange.Write(GrpcPrefix(size));
  for (std::string& piece : message) exchange.Write(std::move(piece));
  exchange.End({{"grpc-status", "0"}});
}

void FailGrpc(Exchange& exchange, const absl::Status& status) {
  FailWithHttpStatus(exchange, 200, status);
}

void BeginGrpcStream(Exchange& exchange) { exchange.Begin(200, {kContentType}); }

void EndGrpcStream(Exchange& exchange, const absl::Status& status) {
  exchange.End({{"grpc-status", Code(status)}, {"grpc-message", PercentEncodedMessage(status)}});
}

}  // namespace quorate::net

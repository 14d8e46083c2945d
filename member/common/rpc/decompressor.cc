#include "member/common/rpc/decompressor.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/common/net/grpc.h"
#include "member/common/rpc/gzip.h"

namespace quorate::rpc {
namespace {

// Decompressing this much costs about as much as serving a small request.
constexpr size_t kMaxInlineExpansion = 8 << 10;

}  // namespace

absl::StatusOr<std::optional<std::string>> Decompressor::ExpandIfSmall(
    std::string_view compressed) const {
  if (compressed.size() > kMaxInlineExpansion) return std::nullopt;
  absl::StatusOr<std::string> message =
      Gunzip(compressed, std::min(kMaxInlineExpansion, max_message_bytes_));
  if (absl::IsResourceExhausted(message.status())) return std::nullopt;
  QUORATE_RETURN_IF_ERROR(message.status());
  return *std::move(message);
}

void Decompressor::ExpandLater(std::shared_ptr<net::Exchange> exchange, Done done) {
  waiting_.emplace_back(std::move(exchange), std::move(done));
  if (waiting_.size() == 1) executor_.Defer(lifetime_.Guard([this] { StartFirst(); }));
}

void Decompressor::ReplaceFirstMessage(net::Exchange& exchange, std::string_view message) {
  const std::string_view input = exchange.input();
  const std::string_view rest = input.substr(net::kGrpcPrefixBytes + net::GrpcMessageSize(input));
  std::string replacement = net::GrpcPrefix(message.size());
  replacement.reserve(replacement.size() + message.size() + rest.size());
  replacement.append(message).append(rest);
  exchange.ReplaceInput(std::move(replacement));
}

void Decompressor::StartFirst() {
  const net::Exchange& exchange = *waiting_.front().first;
  if (exchange.closed() || !exchange.remote().budget->HasRoom(MemoryBudget::Use::kLargeRequests)) {
    return FinishFirst(absl::Status(errors::TooManyRequests()));
  }
  const std::string_view input = exchange.input();
  Offload(
      executor_, WorkerQueue::kJson,
      [compressed = std::string(input.substr(net::kGrpcPrefixBytes, net::GrpcMessageSize(input))),
       limit = max_message_bytes_] { return Gunzip(compressed, limit); },
      lifetime_.Guard(
          [this](const absl::StatusOr<std::string>& message) { FinishFirst(message); }));
}

void Decompressor::FinishFirst(const absl::StatusOr<std::string>& message) {
  auto [exchange, done] = std::move(waiting_.front());
  waiting_.pop_front();
  if (!waiting_.empty()) executor_.Defer(lifetime_.Guard([this] { StartFirst(); }));
  if (exchange->closed()) return;
  if (message.ok()) ReplaceFirstMessage(*exchange, *message);
  done(message.status());
}

}  // namespace quorate::rpc

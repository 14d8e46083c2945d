// Counts calls, over gRPC and the gateway alike, under the names that etcd has for them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <prometheus/histogram.h>

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/metrics/page.h"
#include "member/common/rpc/router.h"

namespace quorate::rpc {

struct MethodCounts {
  Router::Kind kind{};
  uint64_t started = 0;
  // By gRPC's status code.
  std::array<uint64_t, 17> handled{};
  uint64_t messages_received = 0;
  uint64_t messages_sent = 0;
  uint64_t bytes_received = 0;
  uint64_t bytes_sent = 0;
  std::optional<prometheus::Histogram> seconds;
};

// Counts one call. It ends exactly once: if nothing else says how, as cancelled when it is
// destroyed.
class CallMeter {
 public:
  explicit CallMeter(std::shared_ptr<MethodCounts> counts);
  CallMeter(CallMeter&&) = default;
  ~CallMeter() { End(absl::StatusCode::kCancelled); }

  // Each takes the size of one message in protobuf's encoding.
  void Received(size_t bytes);
  void Sent(size_t bytes);
  void End(absl::StatusCode code);

 private:
  // Null once the call has ended. It is shared, because a call can outlast the server.
  std::shared_ptr<MethodCounts> counts_;
  Instant start_;
};

// `call`, with all that passes through it counted by `meter`.
std::unique_ptr<Call> Metered(std::unique_ptr<Call> call, CallMeter meter);

// Use it on the loop.
class CallMetrics {
 public:
  // Shows each of the router's methods from now on, so that its first call is seen as a rise.
  // With `timed`, it also measures how long each call takes.
  void Prepare(const Router& router, bool timed);

  // `api_version` is what the client says of itself.
  CallMeter Begin(const Router::Method& method, std::string_view api_version);

  void Report(metrics::Page& page) const;

 private:
  struct Requests {
    uint64_t unary = 0;
    uint64_t stream = 0;
  };

  const std::shared_ptr<MethodCounts>& CountsOf(const Router::Method& method);
  Requests& RequestsOf(std::string_view api_version);

  std::map<std::string, std::shared_ptr<MethodCounts>> by_path_;
  // Spares a call the search by path.
  absl::flat_hash_map<const Router::Method*, std::shared_ptr<MethodCounts>> by_method_;
  std::map<std::string, Requests, std::less<>> by_version_;
};

}  // namespace quorate::rpc

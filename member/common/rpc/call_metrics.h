// Counts calls over gRPC and the gateway, under etcd's metric names.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/metrics/page.h"
#include "member/common/rpc/call_observer.h"
#include "member/common/rpc/router.h"

namespace quorate::rpc {

// As Go spells it.
const char* CodeName(absl::StatusCode code);

// A histogram with the default buckets of Prometheus's Go client. prometheus-cpp's would take a
// lock.
class CallSeconds {
 public:
  void Add(double seconds);
  prometheus::ClientMetric::Histogram Cumulative() const;

 private:
  static constexpr std::array kBounds = {0.005, 0.01, 0.025, 0.05, 0.1,  0.25,
                                         0.5,   1.0,  2.5,   5.0,  10.0, HUGE_VAL};

  std::array<uint64_t, kBounds.size()> counts_{};
  double sum_ = 0;
};

struct MethodCounts {
  Router::Kind kind{};
  uint64_t started = 0;
  // By gRPC's status code.
  std::array<uint64_t, 17> handled{};
  uint64_t messages_received = 0;
  uint64_t messages_sent = 0;
  uint64_t bytes_received = 0;
  uint64_t bytes_sent = 0;
  // Streams that ended on a message which could not be read, or not be sent.
  uint64_t receive_failures = 0;
  uint64_t send_failures = 0;
  std::optional<CallSeconds> seconds;
};

// Counts one call, and records its end exactly once. If End is not called, the call counts as
// cancelled.
class CallMeter {
 public:
  CallMeter(std::shared_ptr<MethodCounts> counts, CallObservers observers);
  CallMeter(CallMeter&&) = default;
  ~CallMeter() {
    if (counts_) End(absl::CancelledError());
  }

  // Fails if an observer refuses the request.
  absl::Status Received(const google::protobuf::Message& request);
  void Refused(const absl::Status& status);
  // Takes the size of one message in protobuf's encoding.
  void Sent(size_t bytes);
  void FailedToReceive();
  void FailedToSend();
  void End(const absl::Status& status);

 private:
  // Null once the call has ended. Shared, because a call can outlive the server.
  std::shared_ptr<MethodCounts> counts_;
  CallObservers observers_;
  Instant start_;
};

// Wraps `call`, so that `meter` counts its request, response and status.
std::unique_ptr<Call> Metered(std::unique_ptr<Call> call, CallMeter meter);

// Use it on the loop.
class CallMetrics {
 public:
  // Exports zeros for all of the router's methods, so that a method's first call shows as an
  // increase. It measures how long the calls on keys and leases and the logins take, or all calls.
  void Prepare(const Router& router, bool time_all);

  // `api_version` is the version that the client reports.
  CallMeter Begin(const Router::Method& method, std::string_view api_version,
                  CallObservers observers);

  void Report(metrics::Page& page) const;

 private:
  struct Requests {
    uint64_t unary = 0;
    uint64_t stream = 0;
  };

  const std::shared_ptr<MethodCounts>& CountsOf(const Router::Method& method);
  Requests& RequestsOf(std::string_view api_version);

  std::map<std::string, std::shared_ptr<MethodCounts>> by_path_;
  // A cache that saves the lookup by path.
  absl::flat_hash_map<const Router::Method*, std::shared_ptr<MethodCounts>> by_method_;
  std::map<std::string, Requests, std::less<>> by_version_;
};

}  // namespace quorate::rpc

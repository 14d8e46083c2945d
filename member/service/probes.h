#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "member/common/api/maintenance.pb.h"
#include "member/common/base/executor.h"
#include "member/common/metrics/page.h"
#include "member/common/net/exchange.h"
#include "member/host/host.h"
#include "member/service/metrics/check_counts.h"

namespace quorate::service {

// Serves /health, /livez, /readyz, /version and /metrics in etcd's formats, and 404 for any other
// path.
//
// /livez succeeds whenever the event loop runs, because a restart fixes none of a member's bad
// states.
class Probes {
 public:
  // `host` is null while the data directory is being opened. A check fails if a quorum has not
  // confirmed it within `timeout`.
  Probes(Executor& executor, host::Host* host, Duration timeout)
      : executor_(executor), host_(host), timeout_(timeout) {}

  void Serve(const std::shared_ptr<net::Exchange>& exchange) const;

  // `report` adds more metrics to /metrics, next to those of the host and the process.
  void ExtendMetrics(std::function<void(metrics::Page&)> report) {
    report_more_ = std::move(report);
  }

 private:
  void ServeMetrics(net::Exchange& exchange) const;
  // An empty `reason` means healthy.
  void ReportHealth(net::Exchange& exchange, const std::string& reason) const;
  void ServeHealth(const std::shared_ptr<net::Exchange>& exchange) const;
  void ServeReadiness(const std::shared_ptr<net::Exchange>& exchange) const;

  bool HasAlarm(etcdserverpb::AlarmType type) const;
  absl::Status CheckServing() const;
  absl::Status CheckIntact() const;
  absl::Status CheckVoter() const;
  // Calls `done` with the result, and may call it again on timeout. That is harmless, because the
  // first response closes the exchange.
  void CheckQuorum(const std::function<void(absl::Status)>& done) const;

  Executor& executor_;
  host::Host* host_;
  const Duration timeout_;
  std::function<void(metrics::Page&)> report_more_;
  mutable uint64_t healthy_responses_ = 0;
  mutable uint64_t unhealthy_responses_ = 0;
  mutable CheckCounts checks_;
};

}  // namespace quorate::service

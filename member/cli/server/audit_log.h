#pragma once

#include <memory>
#include <vector>

#include "member/audit/calls.h"
#include "member/cli/config/config.h"
#include "member/common/base/log_writer.h"
#include "member/common/metrics/page.h"
#include "member/common/net/lifetime.h"
#include "member/host/host.h"

namespace quorate::cli {

// Writes the audit log to its outputs. No request waits for them: a line that an output does not
// take in time is counted, and dropped. Use it on the loop.
class AuditLog {
 public:
  using Outputs = std::vector<std::shared_ptr<LogWriter>>;

  static absl::StatusOr<Outputs> OpenOutputs(const Config& config);

  // Create it before the loop runs, so that it sees the entries that a start repeats.
  AuditLog(host::Host& host, audit::Level level, Outputs outputs);
  // Waits up to two seconds for the last lines.
  ~AuditLog();

  std::unique_ptr<rpc::CallObserver> Observe(const rpc::Router::Method& method,
                                             rpc::CallContext& context) const {
    return audit::Observe(calls_, method, context);
  }
  void Report(metrics::Page& page) const;

 private:
  void OnAdded();
  void Flush();

  host::Host& host_;
  const Outputs outputs_;
  const std::shared_ptr<const audit::CallAudit> calls_;
  audit::Lines lines_;
  uint64_t flushed_ = 0;
  bool flush_due_ = false;
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::cli

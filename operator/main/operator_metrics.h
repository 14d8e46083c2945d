#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "member/common/base/clock.h"
#include "member/common/metrics/page.h"
#include "operator/kube/kinds.h"

namespace quorate::main {

// The operator's own metrics and health. Any thread may use it. No I/O.
class OperatorMetrics {
 public:
  explicit OperatorMetrics(const Clock& clock) : clock_(clock) {}

  // The main loop has run once more, and now serves `clusters`, which maps to UIDs.
  void RecordMainLoop(bool leading, const std::map<kube::Key, std::string>& clusters);
  void RecordPass(const kube::Key& cluster, bool succeeded);

  // True once the caches have synced and the main loop has started. A standby is ready too.
  bool IsReady() const;
  // False only if the main loop hangs. That loop never waits for Kubernetes or a member, because a
  // restart would not fix their problems.
  bool IsAlive() const;
  bool IsLeading() const;

  void Report(metrics::Page& page) const;

 private:
  const Clock& clock_;
  mutable std::mutex mutex_;
  std::optional<Instant> main_loop_ran_at_;
  bool leading_ = false;
  int64_t passes_ = 0;
  int64_t failed_passes_ = 0;
  std::map<kube::Key, Instant> succeeded_at_;  // Or when the cluster was first served.
};

}  // namespace quorate::main

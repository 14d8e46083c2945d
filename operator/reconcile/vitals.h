#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "member/common/base/clock.h"
#include "member/common/metrics/page.h"
#include "operator/kube/kinds.h"

namespace quorate::reconcile {

// How the operator itself is doing. Any thread may use it. No I/O.
class Vitals {
 public:
  explicit Vitals(const Clock& clock) : clock_(clock) {}

  // The main loop has gone round, and now serves `clusters`, which maps to UIDs.
  void Turned(bool leading, const std::map<kube::Key, std::string>& clusters);
  void Passed(const kube::Key& cluster, bool succeeded);

  // The main loop has begun, which it does once the caches are filled. A standby is ready too.
  bool IsReady() const;
  // False only if the main loop hangs. It never waits for Kubernetes or a member, whose troubles a
  // restart would not cure.
  bool IsAlive() const;
  bool IsLeading() const;

  void Report(metrics::Page& page) const;

 private:
  const Clock& clock_;
  mutable std::mutex mutex_;
  std::optional<Instant> turned_at_;
  bool leading_ = false;
  int64_t passes_ = 0;
  int64_t failed_passes_ = 0;
  std::map<kube::Key, Instant> succeeded_at_;  // Or when it was first served.
};

}  // namespace quorate::reconcile

#include "operator/main/operator_metrics.h"

#include "member/common/base/version.h"
#include "operator/main/cluster_metrics.h"

namespace quorate::main {

void OperatorMetrics::RecordMainLoop(bool leading,
                                     const std::map<kube::Key, std::string>& clusters) {
  const std::lock_guard lock(mutex_);
  main_loop_ran_at_ = clock_.Now();
  leading_ = leading;
  std::erase_if(succeeded_at_, [&](const auto& entry) { return !clusters.contains(entry.first); });
  for (const auto& [key, uid] : clusters) succeeded_at_.try_emplace(key, *main_loop_ran_at_);
}

void OperatorMetrics::RecordPass(const kube::Key& cluster, bool succeeded) {
  const std::lock_guard lock(mutex_);
  ++passes_;
  if (!succeeded) ++failed_passes_;
  const auto entry = succeeded_at_.find(cluster);
  if (succeeded && entry != succeeded_at_.end()) entry->second = clock_.Now();
}

bool OperatorMetrics::IsReady() const {
  const std::lock_guard lock(mutex_);
  return main_loop_ran_at_.has_value();
}

bool OperatorMetrics::IsAlive() const {
  constexpr std::chrono::seconds kMainLoopTimeout(30);
  const std::lock_guard lock(mutex_);
  return !main_loop_ran_at_ || clock_.Now() - *main_loop_ran_at_ < kMainLoopTimeout;
}

bool OperatorMetrics::IsLeading() const {
  const std::lock_guard lock(mutex_);
  return leading_;
}

void OperatorMetrics::Report(metrics::Page& page) const {
  const std::lock_guard lock(mutex_);
  page.Gauge("quorate_operator_version", "The operator's version.", 1,
             {{"version", std::string(Version())}});
  page.Gauge("quorate_operator_leader", "Whether this replica holds the Lease.", leading_);
  page.Counter("quorate_operator_passes_total", "Passes over a cluster.", passes_);
  page.Counter("quorate_operator_failed_passes_total", "Passes that could not read their cluster.",
               failed_passes_);
  for (const auto& [cluster, time] : succeeded_at_) {
    page.Gauge("quorate_cluster_unobserved_seconds", "The time since the last pass that succeeded.",
               std::chrono::duration<double>(clock_.Now() - time).count(), SeriesOf(cluster));
  }
}

}  // namespace quorate::main

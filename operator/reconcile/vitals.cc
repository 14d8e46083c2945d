#include "operator/reconcile/vitals.h"

#include "member/common/base/version.h"
#include "operator/reconcile/cluster_metrics.h"

namespace quorate::reconcile {

void Vitals::Turned(bool leading, const std::map<kube::Key, std::string>& clusters) {
  const std::lock_guard lock(mutex_);
  turned_at_ = clock_.Now();
  leading_ = leading;
  std::erase_if(succeeded_at_, [&](const auto& entry) { return !clusters.contains(entry.first); });
  for (const auto& [key, uid] : clusters) succeeded_at_.try_emplace(key, *turned_at_);
}

void Vitals::Passed(const kube::Key& cluster, bool succeeded) {
  const std::lock_guard lock(mutex_);
  ++passes_;
  if (!succeeded) ++failed_passes_;
  const auto entry = succeeded_at_.find(cluster);
  if (succeeded && entry != succeeded_at_.end()) entry->second = clock_.Now();
}

bool Vitals::IsReady() const {
  const std::lock_guard lock(mutex_);
  return turned_at_.has_value();
}

bool Vitals::IsAlive() const {
  constexpr std::chrono::seconds kLongestTurn(30);
  const std::lock_guard lock(mutex_);
  return !turned_at_ || clock_.Now() - *turned_at_ < kLongestTurn;
}

bool Vitals::IsLeading() const {
  const std::lock_guard lock(mutex_);
  return leading_;
}

void Vitals::Report(metrics::Page& page) const {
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

}  // namespace quorate::reconcile

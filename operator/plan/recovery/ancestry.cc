#include "operator/plan/recovery/ancestry.h"

#include <algorithm>

#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// A diverged member's history is not the cluster's, however far it has got.
bool SpeaksForCluster(const State& state, const Report& report) {
  const bool has_data = report.state == MemberState::kStarting ||
                        report.state == MemberState::kServing ||
                        report.state == MemberState::kFenced;
  return has_data && report.cluster_id == state.cluster_id;
}

// The leader's report, or else that of the member that has applied most. Null if there is none.
const Report* NewestReport(const WithState& cluster) {
  if (const std::optional<WithLeader> with_leader = IfLeader(cluster)) {
    return &with_leader->leader();
  }
  const Report* newest = nullptr;
  for (const auto& [name, report] : cluster.reports()) {
    if (!SpeaksForCluster(cluster.state(), report)) continue;
    if (newest == nullptr || report.applied_index > newest->applied_index) newest = &report;
  }
  return newest;
}

// After all volumes were restored from a copy, the cluster continues from an earlier index. Its
// leader then reports a writer that the state does not know. A deposed leader reports no such
// writer.
bool HasStartedOver(const WithState& cluster, const Report& report) {
  const std::vector<Writer>& writers = report.backup.ancestry.writers;
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  return with_leader && &report == &with_leader->leader() && !writers.empty() &&
         std::ranges::count(cluster.state().ancestry.writers, writers.front().id, &Writer::id) == 0;
}

}  // namespace

std::optional<Step> RecordAncestry(const WithState& cluster) {
  const Report* report = cluster.state().bootstrapped ? NewestReport(cluster) : nullptr;
  if (report == nullptr) return std::nullopt;
  const Ancestry& reported = report->backup.ancestry;
  if (reported == cluster.state().ancestry || reported == Ancestry()) return std::nullopt;
  const bool newer = report->applied_index > cluster.state().ancestry_index;
  if (!newer && !HasStartedOver(cluster, *report)) return std::nullopt;
  State state = cluster.state();
  TakeAncestry(state, *report);
  return SaveState{state};
}

}  // namespace quorate::plan

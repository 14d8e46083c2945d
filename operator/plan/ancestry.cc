// The state follows what the members say of their timelines, so that a recovery or a restore can
// ask the archive for this cluster's history even when no member is left.
#include <algorithm>

#include "operator/plan/edits.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// A diverged member's history is not the cluster's, however far it has got.
bool SpeaksForCluster(const State& state, const Report& report) {
  const bool has_data = report.state == MemberState::kStarting ||
                        report.state == MemberState::kServing ||
                        report.state == MemberState::kFenced;
  return has_data && report.cluster_id == state.cluster_id;
}

// The leader's, or else that of the member that has applied most. Null if there is none.
const Report* NewestReport(const Observed& observed) {
  if (const Report* leader = Leader(observed)) return leader;
  const Report* newest = nullptr;
  for (const auto& [name, report] : observed.reports) {
    if (!SpeaksForCluster(*observed.state, report)) continue;
    if (newest == nullptr || report.applied_index > newest->applied_index) newest = &report;
  }
  return newest;
}

// After all volumes were put back from a copy, the cluster goes on from an earlier index. Its
// leader then has a writer that the state has never heard of, which a deposed leader has not.
bool HasStartedOver(const Observed& observed, const Report& report) {
  const std::vector<Writer>& writers = report.backup.ancestry.writers;
  return &report == Leader(observed) && !writers.empty() &&
         std::ranges::count(observed.state->ancestry.writers, writers.front().id, &Writer::id) == 0;
}

}  // namespace

std::optional<Step> RecordAncestry(const Observed& observed) {
  const Report* report = observed.state->bootstrapped ? NewestReport(observed) : nullptr;
  if (report == nullptr) return std::nullopt;
  const Ancestry& reported = report->backup.ancestry;
  if (reported == observed.state->ancestry || reported == Ancestry()) return std::nullopt;
  const bool newer = report->applied_index > observed.state->ancestry_index;
  if (!newer && !HasStartedOver(observed, *report)) return std::nullopt;
  State state = *observed.state;
  TakeAncestry(state, *report);
  return SaveState{state};
}

}  // namespace quorate::plan

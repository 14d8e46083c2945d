// PVCs that may hold the only copy of acknowledged writes. The operator labels them before it does
// anything about their members, and never deletes a PVC that has the label.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/model/status.h"
#include "operator/plan/views.h"

namespace quorate::plan {

// The pod runs only to show whether a removed member has diverged, and should go on running.
bool IsBeingExamined(const WithState& cluster, const Member& member);

// Set if a recovery may lose more than the writes that only the lost voters held: a member has
// diverged, or may have lost log entries. No policy allows that, so a person must request it.
std::optional<std::string> WhyRecoveryNeedsAPerson(const WithState& cluster);

std::vector<KeptPvc> KeptPvcs(const WithState& cluster);

// ---- Rules

std::optional<Step> KeepPvcs(const Observed& observed);
std::optional<Step> StopUntilPvcsAreKept(const WithState& cluster);
std::optional<Step> RetireKeptPvcs(const WithLeader& cluster);
std::optional<Step> ExamineRemovedMembers(const Idle& cluster);

}  // namespace quorate::plan

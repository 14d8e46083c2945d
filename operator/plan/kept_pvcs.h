// Claims that may hold the only copy of acknowledged writes. The operator labels them before it
// does anything about their members, and never deletes one that has the label.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/model/status.h"
#include "operator/plan/facts.h"

namespace quorate::plan {

// The pod runs only to show whether a removed member has diverged, and should go on running.
bool IsBeingExamined(const Observed& observed, const Member& member);

// Why a recovery may lose more than what the lost voters alone held: a member of this cluster has
// diverged, or doubts its own log. No policy covers that, so it takes a person's request.
std::optional<std::string> WhyRecoveryNeedsAPerson(const Observed& observed);

std::vector<KeptPvc> KeptPvcs(const Observed& observed);

}  // namespace quorate::plan

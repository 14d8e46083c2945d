// The next membership change of the running operation. It is chosen again in every pass, so an
// intent that has gone stale is replaced and not sent.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> JoinLearner(const WithLeader& cluster);
std::optional<Step> RemoveUnwantedLearner(const Busy& cluster);
std::optional<Step> RemoveReplacedMember(const Busy& cluster);
std::optional<Step> PromoteLearner(const Busy& cluster);
std::optional<Step> AddLearner(const Busy& cluster);
std::optional<Step> RemoveSurplusVoter(const Busy& cluster);

}  // namespace quorate::plan

#pragma once

// The rules for a QuorateOperation of type Promote. The members carry it out, and keep its outcome
// under an id that follows from the request. So the operator may be killed at any time.

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

// It does not wait for the running operation, which may be stuck just when a disaster strikes.
std::optional<Step> AcceptPromotion(const WithLeader& cluster);

std::optional<Step> PromoteOnRequest(const WithLeader& cluster);

std::optional<Step> AwaitPromotion(const Idle& cluster);

}  // namespace quorate::plan

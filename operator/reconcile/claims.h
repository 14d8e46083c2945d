// What a member's claim says, with its volume and its class.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "operator/model/observed.h"
#include "operator/reconcile/surroundings.h"

namespace quorate::reconcile {

model::Claim ReadClaim(const Json& json, const model::Spec& spec, Surroundings& around);

// The label and value by which a volume is tied to a single node, if it is.
std::optional<std::pair<std::string, std::string>> NodePin(const Json& volume);

}  // namespace quorate::reconcile

// Checks what the status and responses say about the membership against what the members have
// really committed and applied.
#pragma once

#include "member/common/api/membership.pb.h"
#include "operator/model/spec.h"
#include "operator/model/status.h"
#include "tests/simulation/context.h"

namespace quorate::simulation {

// The condition of that type is True.
bool Holds(const model::Status& status, std::string_view type);

// The status may be out of date, but must never claim what has not happened. `spec` is the spec
// that the status was made for.
void CheckStatus(Context& context, const model::Spec& spec, const model::Status& status);

// A change that is said to be applied is committed at that index, and has had its effect.
void CheckOutcome(Context& context, const api::MembershipChange& change,
                  const api::ChangeOutcome& outcome);

}  // namespace quorate::simulation

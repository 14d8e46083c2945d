// What a member's claim says, with its volume and its class.
#pragma once

#include "operator/model/observed.h"
#include "operator/reconcile/surroundings.h"

namespace quorate::reconcile {

model::Pvc ReadPvc(const Json& json, const model::Spec& spec, Surroundings& around);

}  // namespace quorate::reconcile

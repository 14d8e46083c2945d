#pragma once

#include <string>

#include "operator/plan/facts.h"

namespace quorate::plan {

// What `step` is for, as a phrase for the cluster's owner: "begin Grow (from 3 to 5 voters)" where
// Describe only says that the state is saved.
std::string Intention(const Observed& observed, const Step& step);

}  // namespace quorate::plan

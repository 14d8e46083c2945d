#pragma once

#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

// What `step` is for, as a phrase for users: "begin Grow (from 3 to 5 voters)" where Describe only
// says that the state is saved.
std::string DescribePurpose(const Observed& observed, const Step& step);

}  // namespace quorate::plan

#pragma once

#include "operator/model/step.h"
#include "operator/observe/view.h"

namespace quorate::act {

absl::Status Execute(const model::SetProxyPart& step, const observe::View& view,
                     io::ObjectClient& client);

}  // namespace quorate::act

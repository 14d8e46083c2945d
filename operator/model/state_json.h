// The parts of the state that a status shows too. For the files of this folder.
#pragma once

#include "operator/model/json.h"

namespace quorate::model {

// It leaves out what only the operator needs.
Json ShowOperation(const Operation& operation);

// `json` holds its point.
Json WriteOrigin(const Origin& origin, Json json);

}  // namespace quorate::model

#pragma once

#include <istream>

#include "operator/kube/client.h"

namespace quorate::main {

// Creates or updates each CustomResourceDefinition in `list`, which is a JSON array. The chart uses
// this to update the CRDs, which Helm only installs. Nothing is written unless all of `list` can be
// read.
absl::Status ApplyCrds(const kube::Client& client, std::istream& list);

}  // namespace quorate::main

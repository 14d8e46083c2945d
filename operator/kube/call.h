// One call to the API: its tries, its waits and the meaning of its failure. For this folder only.
#pragma once

#include <string>

#include "operator/kube/client.h"

namespace quorate::kube {

// Sends `request` as `options` allow, and returns the body of a successful response. Errors are as
// client.h lists them.
absl::StatusOr<std::string> Call(Http& http, const ClientOptions& options, HttpRequest request);

// The error for a Status object, as a watch delivers it.
absl::Status ErrorOf(const Json& status);

}  // namespace quorate::kube

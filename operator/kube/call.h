// One call to the API server: its retries, its backoff and its error code. For this folder only.
#pragma once

#include <string>

#include "operator/kube/client.h"

namespace quorate::kube {

// Sends `request` with the timeout and retries of `options`, and returns the body of a successful
// response. client.h lists the errors.
absl::StatusOr<std::string> Call(Http& http, const ClientOptions& options, HttpRequest request);

// Converts a Kubernetes Status object, such as that of a watch's ERROR event.
absl::Status ErrorOf(const Json& status);

}  // namespace quorate::kube

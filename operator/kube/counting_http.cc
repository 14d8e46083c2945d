#include "operator/kube/counting_http.h"

namespace quorate::kube {

absl::StatusOr<HttpResponse> CountingHttp::Send(const HttpRequest& request) {
  absl::StatusOr<HttpResponse> response = http_->Send(request);
  // Other failures are caused by the caller, and not by the server or the network.
  if (response.ok() || absl::IsUnavailable(response.status())) {
    const std::lock_guard lock(mutex_);
    ++counts_[{request.method, response.ok() ? response->code : 0}];
  }
  return response;
}

CountingHttp::Counts CountingHttp::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace quorate::kube

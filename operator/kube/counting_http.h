#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "operator/kube/http.h"

namespace quorate::kube {

// Forwards requests, and counts them for the metrics.
class CountingHttp final : public Http {
 public:
  // By method and HTTP code. The code is 0 if there was no response.
  using Counts = std::map<std::pair<std::string, int>, int64_t>;

  explicit CountingHttp(std::shared_ptr<Http> http) : http_(std::move(http)) {}

  absl::StatusOr<HttpResponse> Send(const HttpRequest& request) override;

  Counts counts() const;

 private:
  const std::shared_ptr<Http> http_;
  mutable std::mutex mutex_;
  Counts counts_;
};

}  // namespace quorate::kube

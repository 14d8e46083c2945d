// HTTPS to the API server. This is all that the rest of the operator knows of the HTTP library.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"
#include "operator/kube/config.h"

namespace quorate::kube {

struct HttpRequest {
  std::string method;
  std::string target;  // Path and query, percent-encoded.
  std::string content_type;
  std::string body;
  // For the request and its entire response. This is how a silently dead connection is detected.
  Duration timeout{};
  std::stop_token stop;
  // If set, receives the body of a 200 response line by line as it arrives, on the caller's thread.
  // An incomplete last line is dropped. Returning an error cancels the request.
  std::function<absl::Status(std::string_view)> on_line;
};

struct HttpResponse {
  int code = 0;
  Duration retry_after{};
  std::string body;
};

// Any number of threads may use it at once.
class Http {
 public:
  virtual ~Http() = default;

  // Blocks until the response is complete. Any HTTP code counts as success. Otherwise the result is
  // Unavailable, Cancelled by `stop`, or the error of `on_line`, and the server may or may not have
  // acted. A request may arrive twice if a keep-alive connection closes without a response.
  // Unauthenticated means that the token could not be read, and nothing was sent.
  virtual absl::StatusOr<HttpResponse> Send(const HttpRequest& request) = 0;
};

// Checks the address and the files, and does not contact the server yet. The first call starts
// a thread, which inherits the caller's signal mask.
absl::StatusOr<std::shared_ptr<Http>> Connect(const Config& config);

// `text` as one path segment or query value.
std::string PercentEncode(const std::string& text);

}  // namespace quorate::kube

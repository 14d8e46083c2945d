// Sends requests to one bucket, and retries them during an outage. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/backup/bucket/endpoint.h"
#include "member/backup/bucket/http.h"
#include "member/backup/bucket/open.h"

namespace quorate::bucket {

struct Request {
  std::string method;
  // Relative to the prefix. Unset for a request about the bucket.
  std::optional<std::string> key;
  std::map<std::string, std::string> query;
  std::vector<std::string> headers;
  std::string_view body;
  bool needs_md5 = false;
  decltype(HttpRequest::receive) receive;
  // If set, checks a response that holds no error. If it reports an outage, the request is retried.
  std::function<absl::Status(const HttpResponse&)> check;
  // A cleanup request is tried only once and briefly, but is sent even after a stop.
  bool is_cleanup = false;
};

bool IsOutage(const absl::Status& status);
std::string Md5Header(std::string_view body);

class Client {
 public:
  Client(Options options, Endpoint endpoint)
      : options_(std::move(options)), endpoint_(std::move(endpoint)) {}
  virtual ~Client() = default;

  const Options& options() const { return options_; }
  const Endpoint& endpoint() const { return endpoint_; }
  std::string Describe(std::string_view key) const;

  // Returns only a successful response. `made_progress`, if set, is called after each outage error,
  // and ends the retries by returning true.
  absl::StatusOr<HttpResponse> Send(const Request& request,
                                    const std::function<bool()>& made_progress = nullptr);

  // Adds the action, the object and the endpoint to an error.
  absl::Status Explain(std::string_view action, std::string_view key,
                       const absl::Status& status) const;

 protected:
  // Adds the credentials to `http`, which is complete otherwise.
  virtual absl::Status Authorize(const Request& request, HttpRequest& http) = 0;
  // Returns true if it has changed something, so that the request may succeed if it is sent again.
  virtual bool Adapt(const absl::Status& refusal) = 0;

  HttpClient& http_client() { return http_; }

 private:
  absl::StatusOr<HttpRequest> Prepare(const Request& request, Instant deadline);
  absl::StatusOr<HttpResponse> Attempt(const Request& request, Instant deadline);

  const Options options_;
  const Endpoint endpoint_;
  HttpClient http_;
};

}  // namespace quorate::bucket

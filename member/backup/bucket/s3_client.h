// Sends signed requests to one bucket, and retries them during an outage. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/backup/bucket/credentials.h"
#include "member/backup/bucket/endpoint.h"
#include "member/backup/bucket/http.h"
#include "member/backup/bucket/open.h"

namespace quorate::bucket {

struct S3Request {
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

class S3Client {
 public:
  S3Client(Options options, Endpoint endpoint)
      : options_(std::move(options)), endpoint_(std::move(endpoint)) {}

  const Endpoint& endpoint() const { return endpoint_; }
  std::string Describe(std::string_view key) const;

  // Returns only a successful response. `made_progress`, if set, is called after each outage error,
  // and ends the retries by returning true.
  absl::StatusOr<HttpResponse> Send(const S3Request& request,
                                    const std::function<bool()>& made_progress = nullptr);

  // Adds the action, the object and the endpoint to an error.
  absl::Status Explain(std::string_view action, std::string_view key,
                       const absl::Status& status) const;

 private:
  absl::StatusOr<HttpRequest> Prepare(const S3Request& request, Instant deadline);
  absl::StatusOr<HttpResponse> Attempt(const S3Request& request, Instant deadline);

  const Options options_;
  const Endpoint endpoint_;
  HttpClient http_;
  CredentialProvider credentials_{options_, endpoint_.region, http_};
  // Buckets with Object Lock require Content-MD5. It costs twice as much as SHA-256, so it is sent
  // only after a bucket has asked for it.
  std::atomic<bool> always_md5_ = false;
};

}  // namespace quorate::bucket

// Sends HTTP requests with libcurl, and reuses connections. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::bucket {

// Percent-encodes all but letters, digits and "-._~", as S3's signatures require.
std::string UrlEncoded(std::string_view text);
// NAME=VALUE&..., encoded, in the order of the names.
std::string QueryString(const std::map<std::string, std::string>& parameters);

struct HttpResponse {
  bool succeeded() const { return code >= 200 && code < 300; }
  // `name` must be in lower case. Empty if there is no such header.
  std::string Header(const std::string& name) const;

  long code = 0;
  std::map<std::string, std::string> headers;
  std::string body;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  // Each as "Name: value".
  std::vector<std::string> headers;
  // For PUT and POST.
  std::string_view body;
  // The CAs to trust, in PEM. Empty for the system's CAs.
  std::string ca_pem;
  // Ignores the proxy environment variables.
  bool direct = false;

  // With a key, the request is signed for S3 in that region.
  std::string region;
  std::string access_key_id;
  std::string secret_access_key;

  // If set, receives the body of a successful response in pieces. An error ends the request.
  std::function<absl::Status(const HttpResponse& head, std::string_view piece)> receive;

  // The request fails if no byte has been transferred by `deadline`, or if the transfer later
  // stalls for `timeout`.
  Instant deadline;
  Duration timeout{};
  std::stop_token stop;
};

class HttpClient {
 public:
  HttpClient();
  ~HttpClient();

  // Succeeds for any HTTP status. An error that is worth a retry is Unavailable or
  // DeadlineExceeded.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request);

 private:
  class Connection;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace quorate::bucket

#include "operator/kube/call.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "member/common/base/utf8.h"

namespace quorate::kube {
namespace {

using enum absl::StatusCode;

// A proxy's error page can be of any size.
constexpr size_t kMaxQuotedBody = 200;
// Caps Retry-After, so that one bad value cannot block a thread for hours.
constexpr Duration kMaxRetryAfter = std::chrono::minutes(1);

absl::StatusCode CodeOf(int http_code, const Json& status) {
  // A resourceVersion can be too new, as after a restore of Kubernetes. Like an expired version, it
  // needs a new list.
  if (TextAt(status, "/details/causes/0/reason") == "ResourceVersionTooLarge") return kOutOfRange;
  switch (http_code) {
    case 401:
      return kUnauthenticated;
    case 403:
      return kPermissionDenied;
    case 404:
      return kNotFound;
    case 408:
      return kUnavailable;
    case 409:
      return TextAt(status, "/reason") == "AlreadyExists" ? kAlreadyExists : kAborted;
    case 410:
      return kOutOfRange;
    case 429:
      return kResourceExhausted;
    default:
      return http_code / 100 == 4 ? kInvalidArgument : kUnavailable;
  }
}

absl::Status ErrorOfResponse(const HttpResponse& response) {
  const Json status = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  std::string message = TextAt(status, "/message");
  if (message.empty()) {
    message = fmt::format("HTTP {}: {}", response.code, CutUtf8(response.body, kMaxQuotedBody));
  }
  return {CodeOf(response.code, status), message};
}

bool IsWrite(const HttpRequest& request) { return request.method != "GET"; }

absl::Status CheckMayStart(const ClientOptions& options, const HttpRequest& request) {
  if (options.stop.stop_requested()) return absl::CancelledError("stopping");
  if (IsWrite(request) && options.may_write && !options.may_write()) {
    return absl::CancelledError("not sent, because this process is not the leader");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> SendWithRetries(Http& http, const ClientOptions& options,
                                            const HttpRequest& request) {
  for (int tries = 1;; ++tries) {
    QUORATE_RETURN_IF_ERROR(CheckMayStart(options, request));
    absl::StatusOr<HttpResponse> response = http.Send(request);
    if (response.ok() && response->code / 100 == 2) return std::move(response->body);

    absl::Status failure = response.ok() ? ErrorOfResponse(*response) : response.status();
    if (IsWrite(request) && (absl::IsUnavailable(failure) || absl::IsCancelled(failure))) {
      failure = absl::UnknownError(fmt::format("outcome unknown: {}", Message(failure)));
    }
    const bool again = tries < options.tries &&
                       (absl::IsUnavailable(failure) || absl::IsResourceExhausted(failure));
    // Wait for Retry-After even after the last attempt, because the caller may retry immediately.
    const Duration retry_after =
        response.ok() ? std::min(response->retry_after, kMaxRetryAfter) : Duration();
    const Duration wait = std::max(retry_after, again ? Backoff(tries) : Duration());
    if (wait > Duration()) options.sleep(wait, options.stop);
    if (!again) return failure;
  }
}

}  // namespace

absl::StatusOr<std::string> Call(Http& http, const ClientOptions& options, HttpRequest request) {
  request.timeout = options.timeout;
  request.stop = options.stop;
  absl::StatusOr<std::string> body = SendWithRetries(http, options, request);
  if (body.ok()) return body;
  const std::string path = request.target.substr(0, request.target.find('?'));
  return absl::Status(body.status().code(),
                      fmt::format("{} {}: {}", request.method, path, Message(body.status())));
}

absl::Status ErrorOf(const Json& status) {
  const bool has_code = status.contains("code") && status["code"].is_number_integer();
  return {CodeOf(has_code ? status["code"].get<int>() : 0, status), TextAt(status, "/message")};
}

}  // namespace quorate::kube

#include "member/backup/bucket/client.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <openssl/evp.h>
#include <openssl/md5.h>

#include <algorithm>
#include <condition_variable>

#include "member/backup/bucket/responses.h"
#include "member/common/base/check.h"
#include "member/common/base/disk.h"
#include "member/common/base/random.h"
#include "member/common/base/text_file.h"

namespace quorate::bucket {
namespace {

constexpr std::chrono::milliseconds kFirstPause{50};
constexpr std::chrono::seconds kLongestPause{2};
constexpr std::chrono::milliseconds kCleanupTimeout{500};
// For new credentials, and for a header that the bucket asks for.
constexpr int kMostAdaptations = 2;

absl::StatusOr<std::string> ReadCaPem(const Options& options) {
  if (options.ca_file.empty())
    return std::string(StripBomAndNewlines(options.location.authority()));
  const absl::StatusOr<std::string> pem = SystemDisk().Read(options.ca_file);
  if (pem.ok() && !StripBomAndNewlines(*pem).empty()) {
    const absl::Status valid = CheckPem(options.ca_file, *pem);
    if (!valid.ok()) return absl::FailedPreconditionError(valid.message());
    return std::string(StripBomAndNewlines(*pem));
  }
  return absl::FailedPreconditionError(
      fmt::format("{}; provide the CA's certificate in PEM",
                  pem.ok() ? options.ca_file + " is empty" : std::string(Message(pem.status()))));
}

// Sleeps between half of `longest` and all of it. The jitter keeps clients from retrying together.
void Pause(Duration longest, const std::stop_token& stop) {
  const Duration pause = longest / 2 + Duration(SystemRandom().Next() % (longest / 2).count());
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, pause, [] { return false; });
}

}  // namespace

bool IsOutage(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

std::string Md5Header(std::string_view body) {
  std::string digest(MD5_DIGEST_LENGTH, '\0');
  const int status =
      EVP_Digest(body.data(), body.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
                 EVP_md5(), nullptr);
  QUORATE_CHECK(status == 1, "OpenSSL has no MD5");
  return "Content-MD5: " + absl::Base64Escape(digest);
}

std::string Client::Describe(std::string_view key) const {
  return fmt::format("{}{}/{}{}", SchemeOf(options_.location), endpoint_.bucket, endpoint_.prefix,
                     key);
}

absl::Status Client::Explain(std::string_view action, std::string_view key,
                             const absl::Status& status) const {
  if (status.ok()) return status;
  const bool has_remedy = absl::StrContains(status.message(), "; ") || !IsOutage(status);
  return {status.code(),
          fmt::format("cannot {} {} at {}: {}{}", action, Describe(key), endpoint_.base_url,
                      Message(status),
                      has_remedy ? "" : "; check the endpoint and the object storage service")};
}

absl::StatusOr<HttpResponse> Client::Send(const Request& request,
                                          const std::function<bool()>& made_progress) {
  const Instant deadline =
      Instant::clock::now() + (request.is_cleanup ? kCleanupTimeout : options_.timeout);
  absl::StatusOr<HttpResponse> response = Attempt(request, deadline);
  for (Duration pause = kFirstPause; IsOutage(response.status()) && !request.is_cleanup;
       pause = std::min<Duration>(2 * pause, kLongestPause)) {
    if ((made_progress && made_progress()) || Instant::clock::now() + pause >= deadline) break;
    Pause(pause, options_.stop);
    absl::StatusOr<HttpResponse> next = Attempt(request, deadline);
    // A timeout of the last attempt is less informative than the error before it.
    if (!absl::IsDeadlineExceeded(next.status())) response = std::move(next);
  }
  return response;
}

absl::StatusOr<HttpRequest> Client::Prepare(const Request& request, Instant deadline) {
  HttpRequest http{.deadline = deadline,
                   .timeout = request.is_cleanup ? kCleanupTimeout : options_.timeout,
                   .stop = request.is_cleanup ? std::stop_token() : options_.stop};
  QUORATE_ASSIGN_OR_RETURN(http.ca_pem, ReadCaPem(options_));
  http.method = request.method;
  // libcurl signs the URL as it is, so it must be in S3's canonical form.
  http.url = request.key ? endpoint_.UrlOf(*request.key) : endpoint_.bucket_url;
  if (!request.query.empty()) http.url += "?" + QueryString(request.query);
  http.body = request.body;
  http.receive = request.receive;
  http.headers = request.headers;
  if (request.method == "PUT" || request.method == "POST") {
    http.headers.emplace_back("Content-Type: application/octet-stream");
  }
  if (request.needs_md5) http.headers.push_back(Md5Header(request.body));
  QUORATE_RETURN_IF_ERROR(Authorize(request, http));
  return http;
}

absl::StatusOr<HttpResponse> Client::Attempt(const Request& request, Instant deadline) {
  absl::Status refusal;
  for (int adaptations = 0;; ++adaptations) {
    QUORATE_ASSIGN_OR_RETURN(const HttpRequest http, Prepare(request, deadline));
    QUORATE_ASSIGN_OR_RETURN(HttpResponse response, http_.Send(http));
    const absl::Status earlier = std::exchange(refusal, ErrorInResponse(response));
    if (refusal.ok()) {
      if (request.check) QUORATE_RETURN_IF_ERROR(request.check(response));
      return response;
    }
    if (refusal.code() == earlier.code() || adaptations == kMostAdaptations || !Adapt(refusal)) {
      return refusal;
    }
  }
}

}  // namespace quorate::bucket

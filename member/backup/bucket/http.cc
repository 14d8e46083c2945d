#include "member/backup/bucket/http.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>

#include <array>

#include "member/backup/bucket/s3_signature.h"
#include "member/common/base/check.h"
#include "member/common/base/version.h"

namespace quorate::bucket {
namespace {

// A page of a listing has at most 1000 keys of 1024 bytes.
constexpr size_t kMaxResponseBytes = 16 << 20;
constexpr long kTransferBufferBytes = 256 << 10;
constexpr int kStopCheckMs = 100;

// One request in progress.
class Transfer {
 public:
  Transfer(CURL* curl, const HttpRequest& request) : curl_(curl), request_(request) {
    SetConnection();
    SetMessage();
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    curl_easy_reset(curl_);
    curl_slist_free_all(headers_);
  }

  // Fails if the request was stopped or has timed out.
  absl::Status CheckProgress() {
    if (request_.stop.stop_requested()) return absl::CancelledError("stopped");
    curl_off_t sent = 0;
    curl_easy_getinfo(curl_, CURLINFO_SIZE_UPLOAD_T, &sent);
    const Instant now = Instant::clock::now();
    if (const uint64_t moved = sent + received_; moved != moved_) {
      moved_ = moved;
      deadline_ = now + request_.timeout;
    }
    return now < deadline_ ? absl::OkStatus()
                           : absl::DeadlineExceededError("the request timed out");
  }

  absl::StatusOr<HttpResponse> Outcome(CURLcode result) {
    QUORATE_RETURN_IF_ERROR(error_);
    if (result == CURLE_OK) return std::move(response_);
    const std::string cause = detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(result);
    if (result == CURLE_PEER_FAILED_VERIFICATION) {
      return absl::FailedPreconditionError(
          cause + "; check the endpoint's name, and give the CA that signed its certificate");
    }
    if (result == CURLE_SSL_CACERT_BADFILE) {
      return absl::FailedPreconditionError(cause + "; give the CA's certificate in PEM");
    }
    if (result == CURLE_URL_MALFORMAT || result == CURLE_UNSUPPORTED_PROTOCOL) {
      return absl::InvalidArgumentError(cause + "; check the endpoint");
    }
    return absl::UnavailableError(cause);
  }

 private:
  template <typename Value>
  void Set(CURLoption option, Value value) {
    const CURLcode result = curl_easy_setopt(curl_, option, value);
    if (result != CURLE_OK) error_.Update(absl::InvalidArgumentError(curl_easy_strerror(result)));
  }

  void SetConnection() {
    Set(CURLOPT_URL, request_.url.c_str());
    Set(CURLOPT_PROTOCOLS_STR, "http,https");
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    Set(CURLOPT_NOSIGNAL, 1L);
    // Otherwise a cancellation would wait for a DNS lookup that hangs.
    Set(CURLOPT_QUICK_EXIT, 1L);
    Set(CURLOPT_BUFFERSIZE, kTransferBufferBytes);
    Set(CURLOPT_UPLOAD_BUFFERSIZE, kTransferBufferBytes);
    Set(CURLOPT_ERRORBUFFER, detail_.data());
    if (request_.direct) Set(CURLOPT_PROXY, "");
    if (request_.ca_pem.empty()) return;
    curl_blob pem{const_cast<char*>(request_.ca_pem.data()), request_.ca_pem.size(),
                  CURL_BLOB_COPY};
    Set(CURLOPT_CAINFO_BLOB, &pem);
    Set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }

  void AddHeaders(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) headers_ = curl_slist_append(headers_, line.c_str());
  }

  void SetMessage() {
    Set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    Set(CURLOPT_USERAGENT, fmt::format("quorate/{}", Version()).c_str());
    AddHeaders(request_.headers);
    if (!request_.access_key_id.empty())
      AddHeaders(S3SignatureHeaders(request_, SystemClock().Wall()));
    Set(CURLOPT_HTTPHEADER, headers_);
    if (request_.method == "PUT" || request_.method == "POST") {
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
      // With a null pointer, libcurl would read standard input.
      Set(CURLOPT_POSTFIELDS, request_.body.empty() ? "" : &request_.body.front());
      Set(CURLOPT_EXPECT_100_TIMEOUT_MS, 200L);
    }
    Set(CURLOPT_HEADERFUNCTION, &Pass<&Transfer::TakeHeader>);
    Set(CURLOPT_HEADERDATA, this);
    Set(CURLOPT_WRITEFUNCTION, &Pass<&Transfer::TakeBody>);
    Set(CURLOPT_WRITEDATA, this);
  }

  template <absl::Status (Transfer::*take)(std::string_view)>
  static size_t Pass(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    transfer.received_ += size;
    transfer.error_.Update((transfer.*take)({bytes, size}));
    return transfer.error_.ok() ? size : CURL_WRITEFUNC_ERROR;
  }

  absl::Status TakeHeader(std::string_view line) {
    curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &response_.code);
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(AbslView(line), absl::MaxSplits(':', 1));
    response_.headers[absl::AsciiStrToLower(parts.first)] =
        std::string(absl::StripAsciiWhitespace(parts.second));
    return absl::OkStatus();
  }

  absl::Status TakeBody(std::string_view piece) {
    if (request_.stop.stop_requested()) return absl::CancelledError("stopped");
    if (request_.receive && response_.succeeded()) return request_.receive(response_, piece);
    response_.body += piece;
    if (response_.body.size() <= kMaxResponseBytes) return absl::OkStatus();
    return absl::FailedPreconditionError("the response is too large; check the endpoint");
  }

  CURL* const curl_;
  const HttpRequest& request_;
  curl_slist* headers_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  HttpResponse response_;
  absl::Status error_;
  uint64_t received_ = 0;
  uint64_t moved_ = 0;
  Instant deadline_ = request_.deadline;
};

}  // namespace

// libcurl keeps open sockets in the multi handle.
class HttpClient::Connection {
 public:
  Connection() { QUORATE_CHECK(multi_ && curl_, "libcurl cannot start"); }

  absl::StatusOr<HttpResponse> Send(const HttpRequest& request) {
    Transfer transfer(curl_.get(), request);
    curl_multi_add_handle(multi_.get(), curl_.get());
    absl::StatusOr<HttpResponse> response = Await(transfer);
    curl_multi_remove_handle(multi_.get(), curl_.get());
    return response;
  }

 private:
  absl::StatusOr<HttpResponse> Await(Transfer& transfer) {
    while (true) {
      int count = 0;
      const CURLMcode result = curl_multi_perform(multi_.get(), &count);
      if (result != CURLM_OK) return absl::UnavailableError(curl_multi_strerror(result));
      if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) {
        return transfer.Outcome(done->data.result);
      }
      QUORATE_RETURN_IF_ERROR(transfer.CheckProgress());
      curl_multi_poll(multi_.get(), nullptr, 0, kStopCheckMs, nullptr);
    }
  }

  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

std::string UrlEncoded(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, void (*)(void*)> encoded(
      curl_easy_escape(nullptr, &text.front(), static_cast<int>(text.size())), curl_free);
  QUORATE_CHECK(encoded != nullptr, "libcurl cannot encode {} bytes", text.size());
  return encoded.get();
}

std::string QueryString(const std::map<std::string, std::string>& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters) {
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, UrlEncoded(value));
  }
  return query;
}

std::string HttpResponse::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  QUORATE_CHECK(started == CURLE_OK, "libcurl cannot start: {}", curl_easy_strerror(started));
}

HttpClient::~HttpClient() = default;

absl::StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request) {
  if (request.stop.stop_requested()) return absl::CancelledError("stopped");
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<Connection>());
  std::unique_ptr<Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  absl::StatusOr<HttpResponse> response = connection->Send(request);
  lock.lock();
  idle_.push_back(std::move(connection));
  return response;
}

}  // namespace quorate::bucket

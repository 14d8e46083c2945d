// The only file that knows cpprestsdk.
#include "operator/kube/http.h"

#include <future>
#include <mutex>
#include <utility>

#include "operator/kube/response_buffer.h"

#define _TURN_OFF_PLATFORM_STRING
// g++ 14 does not see that these headers read a single byte with a length of one.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#include <cpprest/http_client.h>
#include <cpprest/producerconsumerstream.h>
#pragma GCC diagnostic pop
#include <openssl/err.h>
#include <pplx/threadpool.h>

// cpprestsdk defines it as nothing, and clang then cannot read the curl.h that kubectl.cc includes.
#undef dllimport

namespace quorate::kube {
namespace {

using web::http::http_response;
using web::http::client::http_client;

// By default the library starts 40 threads, and can close a socket on one thread while TLS uses it
// on another. One thread is enough: it only moves bytes, and never runs our callers' code.
constexpr size_t kLibraryThreads = 1;

// The library's default of 30 s without a byte would end quiet watches. ResponseBuffer enforces the
// real timeout.
constexpr std::chrono::hours kLibraryTimeout{1};

// A cancelled request ends at once, unless it is looking up a name.
constexpr std::chrono::seconds kLongestWaitForRequests{5};

// The stream that the library writes a response's body to.
class BodySink final
    : public concurrency::streams::details::basic_producer_consumer_buffer<uint8_t> {
 public:
  explicit BodySink(std::shared_ptr<ResponseBuffer> buffer)
      : basic_producer_consumer_buffer(/*alloc_size=*/0), buffer_(std::move(buffer)) {}

 private:
  pplx::task<size_t> _putn(const uint8_t* bytes, size_t count) override {
    buffer_->PutBody({reinterpret_cast<const char*>(bytes), count});
    return pplx::task_from_result(count);
  }

  std::shared_ptr<ResponseBuffer> buffer_;
};

// Replaces OpenSSL's trust store, because the library has added the system's CAs to it.
bool TrustOnly(const std::string& ca_file, SSL_CTX* context) {
  SSL_CTX_set_cert_store(context, X509_STORE_new());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  const bool loaded = SSL_CTX_load_verify_file(context, ca_file.c_str()) == 1;
  ERR_clear_error();
  return loaded;
}

std::shared_ptr<http_client> NewPool(const Config& config) {
  web::http::client::http_client_config settings;
  settings.set_timeout(kLibraryTimeout);
  // Following a redirect could send the token to any host.
  settings.set_max_redirects(0);
  // If the file has become unreadable, nothing is trusted and the handshake fails.
  settings.set_ssl_context_callback([ca_file = config.ca_file](boost::asio::ssl::context& context) {
    TrustOnly(ca_file, context.native_handle());
  });
  return std::make_shared<http_client>(config.server, settings);
}

web::http::http_request Translate(const HttpRequest& request, const std::string& token,
                                  const std::shared_ptr<ResponseBuffer>& buffer) {
  web::http::http_request message(request.method);
  message.set_request_uri(request.target);
  message.headers().add("Authorization", "Bearer " + token);
  message.headers().add("Accept", "application/json");
  message.headers().add("User-Agent", "quorate-operator");
  if (!request.content_type.empty()) message.set_body(request.body, request.content_type);
  const concurrency::streams::streambuf<uint8_t> sink(std::make_shared<BodySink>(buffer));
  message.set_response_stream(sink.create_ostream());
  return message;
}

// Holds `in_flight` until the library is done with the request.
void Forward(const pplx::task<http_response>& head, const std::shared_ptr<ResponseBuffer>& buffer,
             const std::string& server, const std::shared_ptr<void>& in_flight) {
  head.then([buffer](const http_response& response) {
        int seconds = 0;
        response.headers().match("Retry-After", seconds);
        buffer->PutHead(response.status_code(), std::chrono::seconds(seconds));
        return response.content_ready();
      })
      .then([buffer, server, in_flight](const pplx::task<http_response>& complete) {
        try {
          complete.get();
          buffer->PutEnd(absl::OkStatus());
        } catch (const std::exception& error) {
          buffer->PutEnd(absl::UnavailableError(
              fmt::format("the connection to {} failed: {}", server, error.what())));
        }
      });
}

// Closes the request's connection, which only the library's thread may touch.
void Cancel(const pplx::cancellation_token_source& source) {
  crossplat::threadpool::shared_instance().service().post([source] { source.cancel(); });
}

class CpprestHttp final : public Http {
 public:
  explicit CpprestHttp(Config config) : config_(std::move(config)), pool_(NewPool(config_)) {}

  // Otherwise the process could exit while the library's thread still works on a cancelled request.
  ~CpprestHttp() override {
    const std::future<void> released = std::exchange(in_flight_, nullptr)->get_future();
    released.wait_for(kLongestWaitForRequests);
  }

  absl::StatusOr<HttpResponse> Send(const HttpRequest& request) override {
    const absl::StatusOr<std::string> token = ReadToken(config_);
    if (!token.ok()) return absl::UnauthenticatedError(token.status().message());

    const auto buffer = std::make_shared<ResponseBuffer>();
    const pplx::cancellation_token_source cancellation;
    try {
      Forward(Pool()->request(Translate(request, *token, buffer), cancellation.get_token()), buffer,
              config_.server, in_flight_);
    } catch (const std::exception& error) {
      return absl::UnavailableError(fmt::format("cannot send the request: {}", error.what()));
    }
    absl::StatusOr<HttpResponse> response = buffer->Collect(request);
    if (!response.ok()) Cancel(cancellation);
    // The idle connections have probably failed too, and each of them would cost a timeout.
    if (absl::IsUnavailable(response.status())) DropIdleConnections();
    return response;
  }

 private:
  std::shared_ptr<http_client> Pool() {
    const std::lock_guard lock(mutex_);
    return pool_;
  }

  void DropIdleConnections() {
    const std::lock_guard lock(mutex_);
    pool_ = NewPool(config_);
  }

  const Config config_;
  std::mutex mutex_;
  std::shared_ptr<http_client> pool_;
  // Never set. Its future is ready once the last owner has let go.
  std::shared_ptr<std::promise<void>> in_flight_ = std::make_shared<std::promise<void>>();
};

bool IsServerAddress(const std::string& text) {
  if (!web::uri::validate(text)) return false;
  const web::uri address(text);
  return address.scheme() == "https" && !address.host().empty();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Http>> Connect(const Config& config) {
  if (!IsServerAddress(config.server)) {
    return absl::InvalidArgumentError(fmt::format(
        "\"{}\" is not an API server's address; write https://HOST:PORT", config.server));
  }
  boost::asio::ssl::context trial(boost::asio::ssl::context::tls_client);
  if (!TrustOnly(config.ca_file, trial.native_handle())) {
    return absl::FailedPreconditionError(
        fmt::format("cannot read a certificate from {}; it must hold the API server's CA in PEM",
                    config.ca_file));
  }
  QUORATE_RETURN_IF_ERROR(ReadToken(config).status());
  static std::once_flag once;
  std::call_once(once, [] {
    crossplat::threadpool::initialize_with_threads(kLibraryThreads);
    // Otherwise the first request makes it, under a spin lock that TSan cannot see.
    pplx::get_ambient_scheduler();
  });
  return std::make_shared<CpprestHttp>(config);
}

std::string PercentEncode(const std::string& text) { return web::uri::encode_data_string(text); }

}  // namespace quorate::kube

#include "operator/kube/kubectl.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>

#include <mutex>
#include <nlohmann/json.hpp>

#include "operator/kube/kinds.h"
#include "operator/kube/response_buffer.h"

namespace quorate::kube {
namespace {

// One request and its response, on a connection of their own.
class SocketExchange {
 public:
  SocketExchange(const std::string& socket, const HttpRequest& request) : request_(request) {
    Set(CURLOPT_UNIX_SOCKET_PATH, socket.c_str());
    Set(CURLOPT_PROXY, "");
    Set(CURLOPT_URL, ("http://localhost" + request.target).c_str());
    Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    Set(CURLOPT_USERAGENT, "quorate");
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_TIMEOUT_MS, Milliseconds(request.timeout));
    Set(CURLOPT_WRITEFUNCTION, OnBody);
    Set(CURLOPT_WRITEDATA, this);
    if (!request.content_type.empty()) {
      headers_.reset(curl_slist_append(nullptr, ("Content-Type: " + request.content_type).c_str()));
      Set(CURLOPT_HTTPHEADER, headers_.get());
      Set(CURLOPT_POSTFIELDSIZE, std::ssize(request.body));
      Set(CURLOPT_POSTFIELDS, request.body.data());
    }
  }

  absl::StatusOr<HttpResponse> Run() {
    const CURLcode result = Transfer();
    QUORATE_RETURN_IF_ERROR(on_line_error_);
    if (request_.stop.stop_requested()) return absl::CancelledError("stopping");
    if (result != CURLE_OK) {
      return absl::UnavailableError(
          fmt::format("no answer through kubectl proxy: {}", curl_easy_strerror(result)));
    }
    // The API server's own failures are JSON.
    if (Code() == 500 && !body_.starts_with('{')) {
      absl::StripTrailingAsciiWhitespace(&body_);
      return absl::UnavailableError("kubectl cannot reach the API server: " + body_);
    }
    curl_off_t seconds = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &seconds);
    return HttpResponse{Code(), std::chrono::seconds(seconds), std::move(body_)};
  }

 private:
  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  int Code() const {
    long code = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
  }

  static size_t OnBody(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& exchange = *static_cast<SocketExchange*>(self);
    exchange.body_.append(bytes, count);
    if (exchange.request_.on_line && exchange.Code() == 200) {
      exchange.on_line_error_ = DeliverLines(exchange.body_, exchange.request_);
    }
    return exchange.on_line_error_.ok() ? count : 0;
  }

  // curl_easy_perform would take up to a second to notice a stop.
  CURLcode Transfer() {
    constexpr int kMaxWaitMs = 60'000;
    const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(),
                                                                      curl_multi_cleanup);
    const std::stop_callback wake(request_.stop, [&] { curl_multi_wakeup(multi.get()); });
    curl_multi_add_handle(multi.get(), easy_.get());
    int running = 0;
    while (!request_.stop.stop_requested() &&
           curl_multi_perform(multi.get(), &running) == CURLM_OK && running > 0) {
      curl_multi_poll(multi.get(), nullptr, 0, kMaxWaitMs, nullptr);
    }
    const CURLMsg* done = curl_multi_info_read(multi.get(), &running);
    const CURLcode result = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi.get(), easy_.get());
    return result;
  }

  const HttpRequest& request_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
  std::string body_;
  absl::Status on_line_error_;  // The error that on_line returned.
};

}  // namespace

std::vector<std::string> Kubectl::Command(const std::vector<std::string>& arguments) const {
  std::vector<std::string> command = {"kubectl"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

absl::StatusOr<Context> Kubectl::CurrentContext(const std::stop_token& stop) const {
  QUORATE_ASSIGN_OR_RETURN(
      const std::string text,
      Process::Run(Command({"config", "view", "--minify", "--output=json"}), stop));
  const Json config = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  const std::string ns = TextAt(config, "/contexts/0/context/namespace");
  return Context{TextAt(config, "/current-context"), ns.empty() ? "default" : ns};
}

absl::StatusOr<std::shared_ptr<KubectlProxy>> KubectlProxy::Start(const Kubectl& kubectl,
                                                                  const std::stop_token& stop) {
  static std::once_flag once;
  std::call_once(once, [] { curl_global_init(CURL_GLOBAL_DEFAULT); });
  auto proxy = std::make_shared<KubectlProxy>();
  QUORATE_ASSIGN_OR_RETURN(proxy->folder_, PrivateFolder::Create());
  // Behind a gateway such as Rancher's, the server's address has a path.
  std::vector<std::string> command =
      kubectl.Command({"proxy", "--unix-socket=" + proxy->SocketPath(), "--append-server-path"});
  QUORATE_ASSIGN_OR_RETURN(proxy->process_,
                           Process::Start(std::move(command), Process::Mode::kInteractive));
  // kubectl prints a line once it is listening.
  QUORATE_RETURN_IF_ERROR(proxy->process_->FirstLine(Instant::max(), stop).status());
  return proxy;
}

absl::StatusOr<HttpResponse> KubectlProxy::Send(const HttpRequest& request) {
  return SocketExchange(SocketPath(), request).Run();
}

}  // namespace quorate::kube

#include "member/net/http_server.h"

#include <algorithm>

#include "member/base/log.h"
#include "member/net/connection.h"

namespace quorate::net {

// One connection, and the session of whichever protocol its first bytes show.
class HttpServer::Client final : public Connection::Handler {
 public:
  Client(HttpServer& server, Socket socket, const Address& remote, TlsContext* tls,
         const HttpHandler& handler)
      : server_(server),
        handler_(handler),
        remote_(remote),
        greeting_deadline_(Instant::clock::now() + server.limits_.greeting_time),
        connection_(server.loop_, std::move(socket), tls != nullptr ? tls->Accept() : nullptr,
                    *this) {}

  size_t OnInput(std::string_view bytes) override {
    if (!session_) {
      constexpr std::string_view kHttp2Preface = "PRI * ";
      if (bytes.size() < kHttp2Preface.size() && kHttp2Preface.starts_with(bytes)) return 0;
      const SessionContext context{server_.loop_, connection_, server_.limits_, handler_};
      session_ =
          bytes.starts_with(kHttp2Preface) ? NewHttp2Session(context) : NewHttp1Session(context);
    }
    return session_->OnInput(bytes);
  }

  void OnFlush() override {
    if (session_) session_->OnFlush();
  }

  void OnClosed(const absl::Status& reason) override {
    if (!absl::IsUnavailable(reason)) server_.LogRejection(remote_, Message(reason));
    server_.clients_.erase(this);
  }

  void Expire(Instant now) {
    if (session_) return session_->Expire(now);
    if (now >= greeting_deadline_) {
      connection_.Close(absl::DeadlineExceededError("no handshake or request in time"));
    }
  }

  void Drain() {
    if (session_) return session_->Drain();
    connection_.Close(absl::UnavailableError("the server is stopping"));
  }

 private:
  HttpServer& server_;
  const HttpHandler& handler_;
  const Address remote_;
  const Instant greeting_deadline_;
  Connection connection_;
  std::unique_ptr<HttpSession> session_;
};

HttpServer::HttpServer(EventLoop& loop, HttpLimits limits, HttpHandler handler)
    : loop_(loop), limits_(limits), handler_(std::move(handler)) {
  Sweep();
}

HttpServer::~HttpServer() = default;

void HttpServer::Serve(Socket listening, TlsContext* tls, Screen screen) {
  const HttpHandler& handler = port_handlers_.emplace_back(
      [this, screen = std::move(screen)](const std::shared_ptr<Exchange>& exchange) {
        if (!screen || screen(*exchange)) handler_(exchange);
      });
  acceptors_.emplace_back(loop_, std::move(listening),
                          [this, tls, &handler](Socket socket, const Address& remote) {
                            Admit(std::move(socket), remote, tls, handler);
                          });
}

void HttpServer::Drain() {
  acceptors_.clear();
  for (const auto& [key, client] : clients_) client->Drain();
}

void HttpServer::Admit(Socket socket, const Address& remote, TlsContext* tls,
                       const HttpHandler& handler) {
  if (clients_.size() >= limits_.connections) {
    return LogRejection(remote, fmt::format("{} connections are open already; raise the limit on "
                                            "open files to allow more",
                                            clients_.size()));
  }
  auto client = std::make_unique<Client>(*this, std::move(socket), remote, tls, handler);
  const Client* key = client.get();
  clients_.emplace(key, std::move(client));
}

// One pass over all connections costs less than a timer for each request.
void HttpServer::Sweep() {
  logged_since_sweep_ = false;
  const Instant now = Instant::clock::now();
  for (const auto& [key, client] : clients_) client->Expire(now);
  loop_.After(std::min(limits_.greeting_time, limits_.request_time) / 10,
              lifetime_.Guard([this] { Sweep(); }));
}

// Strangers must not be able to flood the log.
void HttpServer::LogRejection(const Address& remote, std::string_view cause) {
  if (std::exchange(logged_since_sweep_, true)) return;
  LogWarning("connection rejected remote={} cause={}", remote.ToString(), cause);
}

}  // namespace quorate::net

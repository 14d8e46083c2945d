#include "member/common/net/http_server.h"

#include <algorithm>
#include <vector>

#include "member/common/base/log.h"
#include "member/common/net/connection.h"
#include "member/common/net/connection_limit.h"
#include "member/common/net/stall_meter.h"

namespace quorate::net {
namespace {

// How many connections are examined to find an idle connection to evict.
constexpr int kEvictionTries = 64;

// After serving clients for this long, the server yields, so that the loop can serve peers and
// timers.
constexpr Duration kClientSlice = std::chrono::milliseconds(20);

// When memory is short, stalled connections may keep 1/kStalledShare of the budget.
constexpr size_t kStalledShare = 16;

}  // namespace

// One connection, and the session of whichever protocol its first bytes show.
class HttpServer::Client final : public Connection::Handler {
 public:
  Client(HttpServer& server, Socket socket, const Address& remote, TlsContext* tls,
         const HttpHandler& handler)
      : server_(server),
        handler_(handler),
        remote_(remote),
        handshake_deadline_(Instant::clock::now() + server.limits_.handshake_time),
        connection_(server.loop_, std::move(socket), tls != nullptr ? tls->Accept() : nullptr,
                    *this, server.limits_.buffers) {}

  size_t OnInput(std::string_view bytes) override {
    server_.MoveToBack(*this);
    if (!session_ && !StartSession(bytes)) return 0;
    size_t taken = 0;
    while (taken < bytes.size() && !connection_.paused()) {
      if (server_.busy_ >= kClientSlice) {
        Postpone();
        break;
      }
      const Instant start = Instant::clock::now();
      const size_t step = session_->OnInput(bytes.substr(taken), start);
      server_.busy_ += Instant::clock::now() - start;
      if (step == 0) break;
      taken += step;
    }
    return taken;
  }

  bool OnEndOfInput() override { return session_ && session_->OnEndOfInput(); }

  void OnFlush() override {
    if (session_) session_->OnFlush();
  }

  void OnClosed(const absl::Status& reason) override {
    if (!absl::IsUnavailable(reason)) server_.LogRejection(remote_, Message(reason));
    server_.clients_.erase(place);
  }

  void Sweep(Instant now) {
    connection_.ReleaseSpareMemory();
    MeasureStall();
    if (session_) return session_->Expire(now);
    if (now >= handshake_deadline_) {
      connection_.Close(absl::DeadlineExceededError("no handshake or request in time"));
    }
  }

  void Drain() {
    if (session_) return session_->Drain();
    connection_.Close(absl::UnavailableError("the server is stopping"));
  }

  void Drop(std::string_view cause) {
    connection_.Close(absl::ResourceExhaustedError(AbslView(cause)));
  }

  // Whether closing the connection would interrupt no fully received call, and lose no response.
  bool IsIdle() const {
    bool idle = !connection_.closed() && connection_.backlog() == 0;
    Visit([&](const Exchange& each) {
      idle = idle && !each.input_ended() && (each.closed() || !each.kept_open());
    });
    return idle;
  }

  // The memory that the connection and its exchanges have reserved.
  size_t Held() const {
    size_t bytes = connection_.reserved_bytes();
    Visit([&](const Exchange& each) { bytes += each.reserved_bytes(); });
    return bytes;
  }

  // The memory held from one sweep to the next because the client hardly reads or sends.
  size_t Stalled() const { return stall_.stalled(); }
  bool closed() const { return connection_.closed(); }
  void AllowPlain() { connection_.AllowPlain(); }

  std::list<Client>::iterator place;

 private:
  bool StartSession(std::string_view bytes) {
    constexpr std::string_view kHttp2Preface = "PRI * ";
    if (bytes.size() < kHttp2Preface.size() && kHttp2Preface.starts_with(bytes)) return false;
    const HttpLimits& limits = server_.limits_;
    const SessionContext context{
        server_.loop_, connection_, limits, handler_,
        std::make_shared<ConnectionInfo>(
            ConnectionInfo{remote_.ip(), connection_.PeerName(), limits.streams, limits.buffers})};
    session_ =
        bytes.starts_with(kHttp2Preface) ? NewHttp2Session(context) : NewHttp1Session(context);
    return true;
  }

  void Postpone() {
    connection_.PauseInput();
    if (std::exchange(postponed_, true)) return;
    server_.Postpone(lifetime_.Guard([this] {
      postponed_ = false;
      connection_.ResumeInputNow();
    }));
  }

  void MeasureStall() {
    size_t waiting = connection_.reserved_bytes();
    Visit([&](const Exchange& each) {
      const bool waits_for_us = each.input_ended() && !each.closed() && !each.kept_open();
      if (!waits_for_us) waiting += each.reserved_bytes();
    });
    stall_.Measure(waiting, connection_.TakeTraffic(), /*paused_by_server=*/postponed_);
  }

  void Visit(HttpSession::Visitor visit) const {
    if (session_) session_->Visit(visit);
  }

  HttpServer& server_;
  const HttpHandler& handler_;
  const Address remote_;
  const Instant handshake_deadline_;
  Connection connection_;
  std::unique_ptr<HttpSession> session_;
  bool postponed_ = false;
  StallMeter stall_;
  LifetimeToken lifetime_;
};

HttpServer::HttpServer(EventLoop& loop, HttpLimits limits, HttpHandler handler)
    : loop_(loop), limits_(std::move(limits)), handler_(std::move(handler)) {
  limits_.buffers->OnOverLimit(lifetime_.Guard([this] { OnOverLimit(); }));
  Sweep();
}

HttpServer::~HttpServer() = default;

void HttpServer::Serve(Socket listening, TlsContext* tls, Filter filter, bool also_plain) {
  const HttpHandler& handler = port_handlers_.emplace_back(
      [this, filter = std::move(filter)](const std::shared_ptr<Exchange>& exchange) {
        if (!filter || filter(*exchange)) handler_(exchange);
      });
  acceptors_.emplace_back(loop_, std::move(listening),
                          [this, tls, also_plain, &handler](Socket socket, const Address& remote) {
                            Admit(std::move(socket), remote, tls, also_plain, handler);
                          });
}

void HttpServer::Drain() {
  acceptors_.clear();
  for (Client& client : clients_) client.Drain();
}

size_t HttpServer::connection_count() const { return clients_.size(); }

void HttpServer::Admit(Socket socket, const Address& remote, TlsContext* tls, bool also_plain,
                       const HttpHandler& handler) {
  if (clients_.size() >= limits_.connections && !EvictIdle()) {
    return LogRejection(
        remote, fmt::format("{} connections are in use already; add a proxy, or if that is below "
                            "{}, raise the limit on open files or on memory",
                            clients_.size(), kMaxConnections));
  }
  Client& client = clients_.emplace_back(*this, std::move(socket), remote, tls, handler);
  client.place = std::prev(clients_.end());
  if (also_plain) client.AllowPlain();
}

bool HttpServer::EvictIdle() {
  for (int tries = 0; tries < kEvictionTries && !clients_.empty(); ++tries) {
    Client& quietest = clients_.front();
    MoveToBack(quietest);
    if (!quietest.IsIdle()) continue;
    quietest.Drop("closed an idle connection to admit a new one, at the connection limit");
    return true;
  }
  return false;
}

void HttpServer::MoveToBack(Client& client) {
  clients_.splice(clients_.end(), clients_, client.place);
}

void HttpServer::Postpone(Task resume) {
  if (postponed_.empty()) loop_.Defer(lifetime_.Guard([this] { ServePostponed(); }));
  postponed_.push_back(std::move(resume));
}

void HttpServer::ServePostponed() {
  busy_ = {};
  for (; !postponed_.empty() && busy_ < kClientSlice; postponed_.pop_front()) postponed_.front()();
  if (!postponed_.empty()) loop_.Defer(lifetime_.Guard([this] { ServePostponed(); }));
}

// One pass over all connections costs less than a timer for each request.
void HttpServer::Sweep() {
  logged_since_sweep_ = false;
  const Instant now = Instant::clock::now();
  for (Client& client : clients_) client.Sweep(now);
  if (limits_.buffers->TakeShortage()) {
    Shed(&Client::Stalled, limits_.buffers->limit() / kStalledShare,
         "it neither reads nor finishes sending, and others need the memory that it holds");
  }
  loop_.After(std::min(limits_.handshake_time, limits_.request_time) / 10,
              lifetime_.Guard([this] { Sweep(); }));
}

// The last resort, for memory use that could not be refused, such as the responses to writes.
void HttpServer::OnOverLimit() {
  if (std::exchange(shedding_, true)) return;
  loop_.Defer(lifetime_.Guard([this] {
    shedding_ = false;
    Shed(&Client::Held, limits_.buffers->limit() / 4 * 3,
         "all of --max-buffer-bytes is in use, and this connection holds the most");
  }));
}

void HttpServer::Shed(size_t (Client::*measure)() const, size_t allowed, std::string_view cause) {
  std::vector<std::pair<size_t, Client*>> holders;
  size_t total = 0;
  for (Client& client : clients_) {
    if (!client.closed()) total += holders.emplace_back((client.*measure)(), &client).first;
  }
  if (total <= allowed) return;
  std::ranges::sort(holders, std::greater());
  for (auto holder = holders.begin(); total > allowed; ++holder) {
    holder->second->Drop(cause);
    total -= holder->first;
  }
}

// At most one line per sweep, so that unauthenticated clients cannot flood the log.
void HttpServer::LogRejection(const Address& remote, std::string_view cause) {
  if (std::exchange(logged_since_sweep_, true)) return;
  LogWarning("connection rejected remote={} cause={}", remote.ToString(), cause);
}

}  // namespace quorate::net

#pragma once

#include <deque>
#include <list>
#include <memory>
#include <string_view>

#include "member/common/net/acceptor.h"
#include "member/common/net/event_loop.h"
#include "member/common/net/exchange.h"
#include "member/common/net/http_session.h"
#include "member/common/net/lifetime.h"
#include "member/common/net/tls.h"

namespace quorate::net {

// Serves HTTP/1.1 and HTTP/2 on the same ports, plain or over TLS.
//
// No client can take what the others need. Connections take turns at the loop; an idle one gives
// its place to a new one when there is no other; and when memory is short, those that sit on it are
// closed.
class HttpServer {
 public:
  HttpServer(EventLoop& loop, HttpLimits limits, HttpHandler handler);
  ~HttpServer();

  // Takes connections from a socket that listens. `tls` outlives the server, or is null for plain.
  void Serve(Socket listening, TlsContext* tls) { Serve(std::move(listening), tls, nullptr); }
  // The same, but a request on this port reaches the handler only if `screen` returns true.
  // Otherwise `screen` must answer it.
  using Screen = std::function<bool(Exchange&)>;
  void Serve(Socket listening, TlsContext* tls, Screen screen);

  // Closes the ports, and each connection once the requests that it has begun are answered.
  void Drain();

  size_t connection_count() const;

 private:
  class Client;

  void Admit(Socket socket, const Address& remote, TlsContext* tls, const HttpHandler& handler);
  bool EvictIdle();
  void MoveToBack(Client& client);
  void Postpone(Task resume);
  void ServePostponed();
  void Sweep();
  void OnOverdraft();
  // Closes those that hold most by `measure`, until the rest hold no more than `allowed`.
  void Shed(size_t (Client::*measure)() const, size_t allowed, std::string_view cause);
  void LogRejection(const Address& remote, std::string_view cause);

  EventLoop& loop_;
  const HttpLimits limits_;
  const HttpHandler handler_;
  // One for each port. Connections use them after the port has closed.
  std::list<HttpHandler> port_handlers_;
  std::list<Acceptor> acceptors_;
  // The one that has been quiet for longest comes first.
  std::list<Client> clients_;
  // The time that clients' input has taken since the loop last had a turn for other things.
  Duration busy_{};
  std::deque<Task> postponed_;
  bool shedding_ = false;
  bool logged_since_sweep_ = false;
  Lifetime lifetime_;
};

}  // namespace quorate::net

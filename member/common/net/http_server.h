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
// No client can starve the others. Connections take turns on the event loop. At the connection
// limit, an idle connection is closed to admit a new one. When memory is short, stalled connections
// that hold memory are closed.
class HttpServer {
 public:
  HttpServer(EventLoop& loop, HttpLimits limits, HttpHandler handler);
  ~HttpServer();

  // Accepts connections on a listening socket. `tls` must outlive the server, or be null for plain
  // text.
  void Serve(Socket listening, TlsContext* tls) { Serve(std::move(listening), tls, nullptr); }
  // The same, but a request on this port reaches the handler only if `filter` returns true.
  // Otherwise `filter` must send the response. With `also_plain`, each client chooses whether to
  // use `tls`.
  using Filter = std::function<bool(Exchange&)>;
  void Serve(Socket listening, TlsContext* tls, Filter filter, bool also_plain = false);

  // Closes the ports. Each connection is closed once its requests in progress have completed.
  void Drain();

  size_t connection_count() const;

 private:
  class Client;

  void Admit(Socket socket, const Address& remote, TlsContext* tls, bool also_plain,
             const HttpHandler& handler);
  bool EvictIdle();
  void MoveToBack(Client& client);
  void Postpone(Task resume);
  void ServePostponed();
  void Sweep();
  void OnOverLimit();
  // Closes the connections that hold the most by `measure`, until the rest hold at most `allowed`.
  void Shed(size_t (Client::*measure)() const, size_t allowed, std::string_view cause);
  void LogRejection(const Address& remote, std::string_view cause);

  EventLoop& loop_;
  const HttpLimits limits_;
  const HttpHandler handler_;
  // One for each port. Connections use them after the port has closed.
  std::list<HttpHandler> port_handlers_;
  std::list<Acceptor> acceptors_;
  // The least recently active connection comes first.
  std::list<Client> clients_;
  // The time spent on clients' input since the server last yielded the loop.
  Duration busy_{};
  std::deque<Task> postponed_;
  bool shedding_ = false;
  bool logged_since_sweep_ = false;
  LifetimeToken lifetime_;
};

}  // namespace quorate::net

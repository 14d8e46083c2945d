#pragma once

#include <absl/container/flat_hash_map.h>

#include <list>
#include <memory>
#include <string_view>

#include "member/net/acceptor.h"
#include "member/net/event_loop.h"
#include "member/net/exchange.h"
#include "member/net/http_session.h"
#include "member/net/lifetime.h"
#include "member/net/tls.h"

namespace quorate::net {

// Serves HTTP/1.1 and HTTP/2 on the same ports, plain or over TLS.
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

  size_t connection_count() const { return clients_.size(); }

 private:
  class Client;

  void Admit(Socket socket, const Address& remote, TlsContext* tls, const HttpHandler& handler);
  void Sweep();
  void LogRejection(const Address& remote, std::string_view cause);

  EventLoop& loop_;
  const HttpLimits limits_;
  const HttpHandler handler_;
  // One for each port. Connections use them after the port has closed.
  std::list<HttpHandler> port_handlers_;
  std::list<Acceptor> acceptors_;
  absl::flat_hash_map<const Client*, std::unique_ptr<Client>> clients_;
  bool logged_since_sweep_ = false;
  Lifetime lifetime_;
};

}  // namespace quorate::net

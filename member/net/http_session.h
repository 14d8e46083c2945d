// The protocols between an HttpServer's connections and its exchanges.
#pragma once

#include <memory>
#include <string_view>

#include "member/base/clock.h"
#include "member/net/connection.h"
#include "member/net/exchange.h"

namespace quorate::net {

struct HttpLimits {
  size_t connections = 1024;
  // For a new connection to finish its TLS handshake and begin to speak.
  Duration greeting_time = std::chrono::seconds(10);
  // For a request to arrive in full.
  Duration request_time = std::chrono::seconds(30);
  size_t header_bytes = 64 << 10;
  // How much of a request's body may wait to be consumed before the client is held back.
  size_t input_bytes = 4 << 20;
  // Exchanges at once on an HTTP/2 connection.
  uint32_t streams = 8192;
  // When the bodies that an HTTP/2 connection holds in memory pass this, the streams that would
  // add much to them are reset.
  size_t buffered_bytes = 256 << 20;
};

// What a session works with. All of it outlives the session.
struct SessionContext {
  EventLoop& loop;
  Connection& connection;
  const HttpLimits& limits;
  const HttpHandler& handler;
};

// Destroying a session closes its exchanges.
class HttpSession {
 public:
  virtual ~HttpSession() = default;
  // As in Connection::Handler.
  virtual size_t OnInput(std::string_view bytes) = 0;
  virtual void OnFlush() = 0;
  // Ends the requests that have taken too long to arrive.
  virtual void Expire(Instant now) = 0;
  // Takes no more requests, and finishes the connection after those that have begun.
  virtual void Drain() = 0;
};

std::unique_ptr<HttpSession> NewHttp1Session(const SessionContext& context);
std::unique_ptr<HttpSession> NewHttp2Session(const SessionContext& context);

}  // namespace quorate::net

// The protocols between an HttpServer's connections and its exchanges.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/base/memory_budget.h"
#include "member/common/net/connection.h"
#include "member/common/net/exchange.h"

namespace quorate::net {

struct HttpLimits {
  size_t connections = 1024;
  // For a new connection to finish its TLS handshake and send its first bytes.
  Duration handshake_time = std::chrono::seconds(10);
  // For a request to arrive in full.
  Duration request_time = std::chrono::seconds(30);
  // For a response to begin after an HTTP/1 client has stopped sending.
  Duration half_closed_time = std::chrono::seconds(5);
  size_t header_bytes = 64 << 10;
  // How much of a request's body may wait to be consumed before the client is stopped by flow
  // control.
  size_t input_bytes = 4 << 20;
  // Exchanges at once on an HTTP/2 connection.
  uint32_t streams = 8192;
  // The budget for all the memory that the connections hold. Two servers must not share a budget.
  std::shared_ptr<MemoryBudget> buffers = std::make_shared<MemoryBudget>();
};

// What a session works with. The references outlive the session.
struct SessionContext {
  EventLoop& loop;
  Connection& connection;
  const HttpLimits& limits;
  const HttpHandler& handler;
  std::shared_ptr<const ConnectionInfo> remote;
};

// Destroying a session closes its exchanges.
class HttpSession {
 public:
  virtual ~HttpSession() = default;
  // As in Connection::Handler. The session consumes only what it can serve in a short time, so
  // offer the rest again, unless it consumed nothing or has paused the input.
  virtual size_t OnInput(std::string_view bytes, Instant now) = 0;
  virtual bool OnEndOfInput() { return false; }
  virtual void OnFlush() = 0;
  // Visits the exchanges that are open, or whose response is still on its way.
  using Visitor = absl::FunctionRef<void(const Exchange&)>;
  virtual void Visit(Visitor visit) const = 0;
  // Ends the requests that have taken too long to arrive.
  virtual void Expire(Instant now) = 0;
  // Accepts no more requests, and finishes the connection after those that have begun.
  virtual void Drain() = 0;
};

std::unique_ptr<HttpSession> NewHttp1Session(const SessionContext& context);
std::unique_ptr<HttpSession> NewHttp2Session(const SessionContext& context);

}  // namespace quorate::net

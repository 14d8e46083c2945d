#pragma once

#include <functional>
#include <memory>

#include "member/common/net/exchange.h"
#include "member/common/rpc/call_metrics.h"
#include "member/common/rpc/gateway.h"
#include "member/common/rpc/login_queue.h"
#include "member/common/rpc/open_calls.h"
#include "member/common/rpc/router.h"

namespace quorate::rpc {

// Who may reach a listener.
enum class Listener {
  // Anyone. A caller is who its token or, without one, its certificate says.
  kClient,
  // Only holders of a certificate from the peer CA, who all have root's rights.
  kAdmin,
};

// What a front end stands before: a member, or a proxy.
struct Backend {
  std::function<bool()> has_leader;
  std::function<api::Caller(std::string_view)> caller_with_token;
  // For HTTP requests that are not the gateway's.
  net::HttpHandler serve_http;
  size_t max_message_bytes = 0;
  Duration election_timeout{};
  // Why the method at this gRPC path cannot be served now. Unset if all can be, always.
  std::function<absl::Status(std::string_view)> check_available;
  size_t max_open_calls = SIZE_MAX;
};

// Serves all that a client port does: gRPC, the JSON gateway and the probes.
class FrontEnd {
 public:
  // The references outlive it, and it outlives the servers that call it.
  FrontEnd(Executor& executor, const Router& router, Backend backend);

  void Serve(Listener listener, const std::shared_ptr<net::Exchange>& exchange);

  // Ends the calls that last with Unavailable, and refuses new ones, so that clients go elsewhere.
  void EndStreams() { open_calls_.Close(); }

  // Ends those that the backend is no longer fit to serve.
  void EndUnavailableStreams();

  CallMetrics& metrics() { return metrics_; }

  // The longest body that it waits for: the servers must take in as much.
  size_t max_body_bytes() const { return gateway_.max_body_bytes(); }

 private:
  void ServeGrpc(Listener listener, const std::shared_ptr<net::Exchange>& exchange);
  void ServeHttp(Listener listener, const std::shared_ptr<net::Exchange>& exchange);
  const Router::Method* FindGatewayStream(const net::Exchange& exchange) const;

  // `prefix` is what precedes the names of gRPC's metadata in the request's headers.
  absl::Status Check(const Router::Method& method, const net::Exchange& exchange,
                     std::string_view prefix) const;
  void Invoke(const Router::Method& method, Listener listener,
              const std::shared_ptr<net::Exchange>& exchange, std::string_view prefix,
              std::unique_ptr<Call> call);
  void Open(Listener listener, const net::Exchange& exchange, std::string_view prefix,
            google::protobuf::Message& request, std::unique_ptr<StreamCall> call);

  Executor& executor_;
  const Router& router_;
  const Backend backend_;
  CallMetrics metrics_;
  Gateway gateway_;
  OpenCalls open_calls_;
  LoginQueue login_queue_;
};

// A budget for a server of nothing but probes and metrics.
inline std::shared_ptr<MemoryBudget> ProbeBuffers() {
  return std::make_shared<MemoryBudget>(32 << 20);
}

void ReportBuffers(const MemoryBudget& buffers, metrics::Page& page);

}  // namespace quorate::rpc

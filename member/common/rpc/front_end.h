#pragma once

#include <functional>
#include <memory>

#include "member/common/net/exchange.h"
#include "member/common/rpc/call_metrics.h"
#include "member/common/rpc/decompressor.h"
#include "member/common/rpc/gateway.h"
#include "member/common/rpc/login_queue.h"
#include "member/common/rpc/open_calls.h"
#include "member/common/rpc/router.h"

namespace quorate::rpc {

// The kind of listener that a request arrived on.
enum class Listener {
  // Open to anyone. The token identifies the caller or, without a token, the certificate does.
  kClient,
  // Open only to holders of a certificate from the peer CA, who all have root's permissions.
  kAdmin,
};

// What is behind a front end: a member, or a proxy.
struct Backend {
  std::function<bool()> has_leader;
  std::function<api::Caller(std::string_view)> caller_with_token;
  // Serves the HTTP requests that are not for the JSON gateway.
  net::HttpHandler serve_http;
  size_t max_message_bytes = 0;
  Duration election_timeout{};
  // Returns why the method at this gRPC path cannot be served now. Unset if every method is always
  // served.
  std::function<absl::Status(std::string_view)> check_available;
  size_t max_open_calls = SIZE_MAX;
  // It may be unset.
  std::function<CallObservers(const Router::Method&, CallContext&,
                              const std::shared_ptr<net::Exchange>&)>
      observe;
};

// Serves everything on a client port: gRPC, the JSON gateway and the probes.
class FrontEnd {
 public:
  // The references must outlive the front end, which must outlive the servers that call it.
  FrontEnd(Executor& executor, const Router& router, Backend backend);

  void Serve(Listener listener, const std::shared_ptr<net::Exchange>& exchange);

  // Ends all streams with Unavailable and rejects new streams, so that clients go to another
  // endpoint.
  void EndStreams() { open_calls_.Close(); }

  // Ends the streams whose method now fails `Backend::check_available`.
  void EndUnavailableStreams();

  CallMetrics& metrics() { return metrics_; }

  // The largest request body that the front end waits for. The servers must accept as much.
  size_t max_body_bytes() const { return gateway_.max_body_bytes(); }

 private:
  void ServeGrpc(Listener listener, const std::shared_ptr<net::Exchange>& exchange);
  void AwaitGrpcRequest(const Router::Method& method, Listener listener,
                        const std::shared_ptr<net::Exchange>& exchange);
  void StartGrpc(const Router::Method& method, Listener listener,
                 const std::shared_ptr<net::Exchange>& exchange);
  void ServeGateway(const Router::Method& method, Listener listener,
                    const std::shared_ptr<net::Exchange>& exchange);
  void StartGateway(const Router::Method& method, Listener listener,
                    const std::shared_ptr<net::Exchange>& exchange);
  void ServeOtherHttp(const std::shared_ptr<net::Exchange>& exchange);

  // `prefix` comes before the names of gRPC metadata in the request's headers.
  absl::Status Check(const Router::Method& method, const net::Exchange& exchange,
                     std::string_view prefix) const;
  CallMeter Meter(const Router::Method& method, CallContext& context,
                  const std::shared_ptr<net::Exchange>& exchange, std::string_view prefix);
  void Invoke(const Router::Method& method, Listener listener,
              const std::shared_ptr<net::Exchange>& exchange, std::string_view prefix,
              std::unique_ptr<Call> call);
  void Open(Listener listener, const std::shared_ptr<net::Exchange>& exchange,
            std::string_view prefix, google::protobuf::Message& request,
            std::unique_ptr<StreamCall> call);

  Executor& executor_;
  const Router& router_;
  const Backend backend_;
  CallMetrics metrics_;
  Gateway gateway_;
  Decompressor decompressor_;
  OpenCalls open_calls_;
  LoginQueue login_queue_;
};

// The memory budget for a server that serves only probes and metrics.
inline std::shared_ptr<MemoryBudget> ProbeBuffers() {
  return std::make_shared<MemoryBudget>(32 << 20);
}

void ReportBuffers(const MemoryBudget& buffers, metrics::Page& page);

}  // namespace quorate::rpc

#include "member/common/rpc/front_end.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/common/base/utf8.h"
#include "member/common/net/grpc.h"
#include "member/common/rpc/gateway_websocket.h"
#include "member/common/rpc/grpc_call.h"
#include "member/common/rpc/http_redirect.h"
#include "member/common/rpc/http_response.h"

namespace quorate::rpc {
namespace {

using Kind = Router::Kind;

constexpr std::string_view kGatewayMetadata = "grpc-metadata-";
constexpr std::string_view kLoginPath = "/etcdserverpb.Auth/Authenticate";

std::string_view Metadata(const net::Exchange& exchange, std::string_view prefix,
                          std::string_view key) {
  if (prefix.empty()) return exchange.header(key);
  return exchange.header(std::string(prefix).append(key));
}

std::string_view ApiVersion(const net::Exchange& exchange, std::string_view prefix) {
  return Metadata(exchange, prefix, "client-api-version");
}

bool NeedsLeader(const net::Exchange& exchange, std::string_view prefix) {
  return Metadata(exchange, prefix, "hasleader") == "true";
}

CallContext Identify(const Backend& backend, Listener listener, const net::Exchange& exchange,
                     std::string_view prefix) {
  CallContext context{.needs_leader = NeedsLeader(exchange, prefix),
                      .address = exchange.remote().ip,
                      .forwarded_for = exchange.header(kForwardedFor)};
  const bool is_websocket = exchange.wants_websocket();
  const bool certificate_counts = prefix.empty() || !IsFromForeignPage(exchange);
  if (listener == Listener::kAdmin && certificate_counts) {
    context.caller.set_trusted(true);
    return context;
  }
  // The gateway takes values that gRPC does not, and enforces them itself.
  if (prefix.empty()) context.timeout = exchange.header("grpc-timeout");
  if (certificate_counts) context.certificate_name = exchange.certificate_name();
  std::string_view token = is_websocket ? WebSocketToken(exchange) : "";
  if (token.empty()) token = Metadata(exchange, prefix, "token");
  if (token.empty()) token = exchange.header("authorization");
  if (token.empty() && !prefix.empty()) token = Metadata(exchange, prefix, "authorization");
  if (!token.empty()) {
    constexpr std::string_view kBearer = "Bearer ";
    context.token = token.substr(token.starts_with(kBearer) ? kBearer.size() : 0);
    context.caller = backend.caller_with_token(context.token);
  } else if (!context.certificate_name.empty()) {
    context.caller.set_certificate_name(exchange.certificate_name());
  }
  return context;
}

// Clients never retry a stream after any other code, although another member could serve it.
absl::Status ToStreamError(const absl::Status& rejection) {
  return rejection == errors::Corrupt() ? absl::UnavailableError(rejection.message()) : rejection;
}

void RejectForOverload(net::Exchange& exchange) {
  const auto fail = net::IsGrpc(exchange) ? net::FailGrpc : FailGateway;
  fail(exchange, errors::TooManyRequests());
  exchange.Consume(exchange.input().size());
}

// In grpc-go's words.
absl::Status UnknownMethod(const Router& router, std::string_view path) {
  const size_t slash = path.rfind('/');
  if (!path.starts_with('/') || slash == 0) {
    return absl::UnimplementedError(fmt::format(R"(malformed method name: "{}")", path));
  }
  const std::string_view service = path.substr(1, slash - 1);
  return absl::UnimplementedError(
      std::ranges::count(router.Services(), service) == 0
          ? fmt::format("unknown service {}", service)
          : fmt::format("unknown method {} for service {}", path.substr(slash + 1), service));
}

// Where etcd serves `path`. The result equals `path` if that needs no redirect.
std::string CanonicalPath(std::string_view path) {
  std::string clean = CleanPath(path);
  if (clean == "/v3") return "/v3/";
  constexpr std::string_view kBeta = "/v3beta/";
  if (clean == path || !path.starts_with(kBeta)) return clean;
  return CleanPath(fmt::format("/v3/{}", path.substr(kBeta.size())));
}

}  // namespace

void ReportBuffers(const MemoryBudget& buffers, metrics::Page& page) {
  page.Gauge("quorate_buffer_bytes", "Memory for clients' requests and responses.", buffers.used());
  page.Gauge("quorate_buffer_limit_bytes", "The value of --max-buffer-bytes.", buffers.limit());
}

FrontEnd::FrontEnd(Executor& executor, const Router& router, Backend backend)
    : executor_(executor),
      router_(router),
      backend_(std::move(backend)),
      gateway_(executor, backend_.max_message_bytes),
      decompressor_(executor, backend_.max_message_bytes),
      open_calls_(executor, backend_.has_leader, backend_.election_timeout,
                  backend_.max_open_calls),
      login_queue_(executor) {}

void FrontEnd::Serve(Listener listener, const std::shared_ptr<net::Exchange>& exchange) {
  if (net::IsGrpc(*exchange)) return ServeGrpc(listener, exchange);
  if (exchange->allowed_origin().empty()) exchange->set_allowed_origin("*");
  const std::optional<std::string> path = GatewayPath(exchange->path());
  const Router::Method* method = path ? router_.FindGateway(*path) : nullptr;
  if (path && exchange->wants_websocket() && exchange->method() != "OPTIONS") {
    if (RedirectUnlessAt(*exchange, CanonicalPath(exchange->raw_path()))) return;
    if (!OpenWebSocket(*exchange)) return;
    if (method == nullptr) return FailGateway(*exchange, absl::NotFoundError("Not Found"));
    if (method->kind == Kind::kBidiStream) return ServeGateway(*method, listener, exchange);
    return AwaitFirstObject(exchange, max_body_bytes(),
                            [=, this] { ServeGateway(*method, listener, exchange); });
  }
  if (method != nullptr && exchange->method() == "POST") {
    return ServeGateway(*method, listener, exchange);
  }
  // Even a rejection waits for the body, so that an HTTP/1.1 connection can be reused.
  net::AwaitBody(
      exchange, max_body_bytes(), [this](const auto& complete) { ServeOtherHttp(complete); },
      RejectForOverload);
}

void FrontEnd::ServeGrpc(Listener listener, const std::shared_ptr<net::Exchange>& exchange) {
  if (!net::AdmitGrpc(*exchange)) return;
  const Router::Method* method = router_.FindGrpc(exchange->path());
  if (method == nullptr) return net::FailGrpc(*exchange, UnknownMethod(router_, exchange->path()));
  if (method->kind != Kind::kBidiStream) return AwaitGrpcRequest(*method, listener, exchange);
  if (exchange->Overloads()) return RejectForOverload(*exchange);
  StartGrpc(*method, listener, exchange);
}

void FrontEnd::AwaitGrpcRequest(const Router::Method& method, Listener listener,
                                const std::shared_ptr<net::Exchange>& exchange) {
  const auto start = [this, &method, listener](const std::shared_ptr<net::Exchange>& complete) {
    if (!net::IsCompressedMessage(complete->input())) return StartGrpc(method, listener, complete);
    DecompressGrpcRequest(decompressor_, complete, [this, &method, listener, complete] {
      AwaitGrpcRequest(method, listener, complete);
    });
  };
  net::AwaitBody(exchange, net::kGrpcPrefixBytes + backend_.max_message_bytes, start,
                 RejectForOverload);
}

void FrontEnd::StartGrpc(const Router::Method& method, Listener listener,
                         const std::shared_ptr<net::Exchange>& exchange) {
  if (method.kind == Kind::kUnary) {
    return Invoke(method, listener, exchange, "",
                  NewGrpcCall(executor_, exchange, backend_.max_message_bytes));
  }
  std::unique_ptr<StreamCall> call = NewGrpcStream(executor_, exchange, method, decompressor_);
  const std::unique_ptr<google::protobuf::Message> request(method.request->New());
  if (method.kind != Kind::kBidiStream) {
    const absl::Status read = ReadGrpcRequest(*exchange, backend_.max_message_bytes, *request);
    if (!read.ok()) call->Finish(read);
  }
  Open(listener, exchange, "", *request, std::move(call));
}

void FrontEnd::ServeGateway(const Router::Method& method, Listener listener,
                            const std::shared_ptr<net::Exchange>& exchange) {
  // If the client streams its requests, we must not wait for the whole body.
  if (method.kind == Kind::kBidiStream) {
    if (exchange->Overloads()) return RejectForOverload(*exchange);
    return StartGateway(method, listener, exchange);
  }
  net::AwaitBody(
      exchange, max_body_bytes(),
      [this, &method, listener](const auto& complete) { StartGateway(method, listener, complete); },
      RejectForOverload);
}

void FrontEnd::StartGateway(const Router::Method& method, Listener listener,
                            const std::shared_ptr<net::Exchange>& exchange) {
  if (const absl::Status timeout = CheckGatewayTimeout(*exchange); !timeout.ok()) {
    return FailGateway(*exchange, timeout);
  }
  const auto start = [this, &method, listener, exchange](Gateway::Request request) {
    if (method.kind != Kind::kUnary) {
      return Open(listener, exchange, kGatewayMetadata, *request,
                  gateway_.NewStream(exchange, method));
    }
    Invoke(method, listener, exchange, kGatewayMetadata,
           gateway_.NewCall(exchange, std::move(request)));
  };
  if (method.kind == Kind::kBidiStream) return start(Gateway::Request(method.request->New()));
  gateway_.Read(exchange, *method.request, start);
}

void FrontEnd::ServeOtherHttp(const std::shared_ptr<net::Exchange>& exchange) {
  if (exchange->method() == "OPTIONS") return Respond(*exchange, 200, kPlainText, "");
  if (RedirectUnlessAt(*exchange, CanonicalPath(exchange->raw_path()))) return;
  const std::optional<std::string> path = GatewayPath(exchange->path());
  if (!path) return backend_.serve_http(exchange);
  FailGateway(*exchange, router_.FindGateway(*path) == nullptr
                             ? absl::NotFoundError("Not Found")
                             : absl::UnimplementedError("Method Not Allowed"));
}

void FrontEnd::EndUnavailableStreams() {
  open_calls_.EndIf([this](const Router::Method& method) {
    return ToStreamError(backend_.check_available(method.grpc_path));
  });
}

absl::Status FrontEnd::Check(const Router::Method& method, const net::Exchange& exchange,
                             std::string_view prefix) const {
  const std::string_view version = ApiVersion(exchange, prefix);
  if (!IsUtf8(version)) {
    return errors::InvalidApiVersion();
  }
  if (backend_.check_available) QUORATE_RETURN_IF_ERROR(backend_.check_available(method.grpc_path));
  if (!backend_.has_leader() && NeedsLeader(exchange, prefix)) return errors::NoLeader();
  return absl::OkStatus();
}

CallMeter FrontEnd::Meter(const Router::Method& method, CallContext& context,
                          const std::shared_ptr<net::Exchange>& exchange, std::string_view prefix) {
  return metrics_.Begin(
      method, ApiVersion(*exchange, prefix),
      backend_.observe ? backend_.observe(method, context, exchange) : CallObservers());
}

void FrontEnd::Invoke(const Router::Method& method, Listener listener,
                      const std::shared_ptr<net::Exchange>& exchange, std::string_view prefix,
                      std::unique_ptr<Call> call) {
  CallContext context = Identify(backend_, listener, *exchange, prefix);
  call = Metered(std::move(call), Meter(method, context, exchange, prefix));
  if (const absl::Status status = Check(method, *exchange, prefix); !status.ok())
    return call->Fail(status);
  if (method.grpc_path != kLoginPath) return method.invoke(std::move(context), std::move(call));
  login_queue_.Add(exchange, std::move(call), [&method, context](std::unique_ptr<Call> admitted) {
    method.invoke(context, std::move(admitted));
  });
}

void FrontEnd::Open(Listener listener, const std::shared_ptr<net::Exchange>& exchange,
                    std::string_view prefix, google::protobuf::Message& request,
                    std::unique_ptr<StreamCall> call) {
  if (const absl::Status status = Check(call->method(), *exchange, prefix); !status.ok()) {
    call->Finish(ToStreamError(status));
  }
  CallContext context = Identify(backend_, listener, *exchange, prefix);
  CallMeter meter = Meter(call->method(), context, exchange, prefix);
  open_calls_.Start(std::move(call), std::move(context), request, std::move(meter));
}

}  // namespace quorate::rpc

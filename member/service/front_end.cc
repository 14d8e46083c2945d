#include "member/service/front_end.h"

#include <google/protobuf/stubs/common.h>

#include "member/base/errors.h"
#include "member/net/grpc.h"
#include "member/replica/credentials.h"
#include "member/service/grpc_call.h"
#include "member/service/respond.h"

namespace quorate::service {
namespace {

// As in etcd, a request somewhat over --max-request-bytes gets as far as "request is too large".
constexpr size_t kMessageAllowance = 512 << 10;

std::string_view Metadata(const net::Exchange& exchange, std::string_view prefix,
                          std::string_view key) {
  if (prefix.empty()) return exchange.header(key);
  return exchange.header(std::string(prefix).append(key));
}

api::Caller Identify(Audience audience, const net::Exchange& exchange, std::string_view prefix) {
  api::Caller caller;
  if (audience == Audience::kAdministrators) {
    caller.set_trusted(true);
    return caller;
  }
  std::string_view token = Metadata(exchange, prefix, "token");
  if (token.empty()) token = exchange.header("authorization");
  if (token.empty() && !prefix.empty()) token = Metadata(exchange, prefix, "authorization");
  if (!token.empty()) {
    constexpr std::string_view kBearer = "Bearer ";
    return replica::CallerWithToken(token.substr(token.starts_with(kBearer) ? kBearer.size() : 0));
  }
  if (!exchange.certificate_name().empty())
    caller.set_certificate_name(exchange.certificate_name());
  return caller;
}

}  // namespace

FrontEnd::FrontEnd(Executor& executor, const Router& router, const replica::Host& host,
                   const Probes& probes, uint64_t max_request_bytes)
    : router_(router),
      host_(host),
      probes_(probes),
      max_message_bytes_(max_request_bytes + kMessageAllowance),
      gateway_(executor, max_message_bytes_) {}

void FrontEnd::Serve(Audience audience, const std::shared_ptr<net::Exchange>& exchange) {
  if (net::IsGrpc(*exchange)) return ServeGrpc(audience, exchange);
  // Even a refusal waits for the body, so that an HTTP/1.1 connection can be used again.
  net::AwaitBody(exchange, max_body_bytes(),
                 [this, audience](const auto& whole) { ServeHttp(audience, whole); });
}

void FrontEnd::ServeGrpc(Audience audience, const std::shared_ptr<net::Exchange>& exchange) {
  const Router::Method* method = router_.FindGrpc(exchange->path());
  if (method == nullptr || exchange->method() != "POST") {
    return net::FailGrpc(
        *exchange, absl::UnimplementedError(fmt::format("unknown method {}", exchange->path())));
  }
  const auto invoke = [this, audience, method](const std::shared_ptr<net::Exchange>& whole) {
    Invoke(*method, audience, *whole, "", NewGrpcCall(whole, max_message_bytes_));
  };
  net::AwaitBody(exchange, net::kGrpcPrefixBytes + max_message_bytes_, invoke);
}

void FrontEnd::ServeHttp(Audience audience, const std::shared_ptr<net::Exchange>& exchange) {
  const std::optional<std::string> path = GatewayPath(exchange->path());
  if (!path) return probes_.Serve(exchange);
  if (exchange->method() == "OPTIONS") return Respond(*exchange, 200, kPlainText, "");
  const Router::Method* method = router_.FindGateway(*path);
  if (method == nullptr) return FailGateway(*exchange, absl::NotFoundError("Not Found"));
  if (exchange->method() != "POST") {
    return FailGateway(*exchange, absl::UnimplementedError("Method Not Allowed"));
  }
  gateway_.Open(exchange, *method->request, [=, this](std::unique_ptr<Call> call) {
    Invoke(*method, audience, *exchange, "grpc-metadata-", std::move(call));
  });
}

void FrontEnd::Invoke(const Router::Method& method, Audience audience,
                      const net::Exchange& exchange, std::string_view prefix,
                      std::unique_ptr<Call> call) const {
  const std::string_view version = Metadata(exchange, prefix, "client-api-version");
  if (!google::protobuf::internal::IsStructurallyValidUTF8({version.data(), version.size()})) {
    return call->Fail(errors::InvalidApiVersion());
  }
  if (host_.leader() == MemberId{} && Metadata(exchange, prefix, "hasleader") == "true") {
    return call->Fail(errors::NoLeader());
  }
  method.invoke(Identify(audience, exchange, prefix), std::move(call));
}

}  // namespace quorate::service

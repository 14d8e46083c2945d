#include "member/service/front_end.h"

#include <google/protobuf/stubs/common.h>

#include "member/base/errors.h"
#include "member/net/grpc.h"
#include "member/service/grpc_call.h"
#include "member/service/respond.h"

namespace quorate::service {
namespace {

using Kind = Router::Kind;

constexpr std::string_view kGatewayMetadata = "grpc-metadata-";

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

api::Caller Identify(const replica::Host& host, Audience audience, const net::Exchange& exchange,
                     std::string_view prefix) {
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
    return host.CallerWithToken(token.substr(token.starts_with(kBearer) ? kBearer.size() : 0));
  }
  if (!exchange.certificate_name().empty())
    caller.set_certificate_name(exchange.certificate_name());
  return caller;
}

}  // namespace

FrontEnd::FrontEnd(Executor& executor, const Router& router, const replica::Host& host,
                   const Probes& probes, const replica::Options& options)
    : executor_(executor),
      router_(router),
      host_(host),
      probes_(probes),
      max_message_bytes_(MaxMessageBytes(options.max_request_bytes)),
      gateway_(executor, max_message_bytes_),
      open_calls_(executor, host, options.election_timeout) {}

void FrontEnd::Serve(Audience audience, const std::shared_ptr<net::Exchange>& exchange) {
  if (net::IsGrpc(*exchange)) return ServeGrpc(audience, exchange);
  if (const Router::Method* method = FindGatewayStream(*exchange)) {
    const Gateway::Request empty(method->request->New());
    return Open(audience, *exchange, kGatewayMetadata, *empty,
                gateway_.NewStream(exchange, *method));
  }
  // Even a refusal waits for the body, so that an HTTP/1.1 connection can be used again.
  net::AwaitBody(exchange, max_body_bytes(),
                 [this, audience](const auto& whole) { ServeHttp(audience, whole); });
}

// The method, if the client streams its requests, so that the body must not be waited for.
const Router::Method* FrontEnd::FindGatewayStream(const net::Exchange& exchange) const {
  const std::optional<std::string> path = GatewayPath(exchange.path());
  const Router::Method* method = path ? router_.FindGateway(*path) : nullptr;
  const bool streams = method != nullptr && method->kind == Kind::kBidiStream;
  return streams && exchange.method() == "POST" ? method : nullptr;
}

void FrontEnd::ServeGrpc(Audience audience, const std::shared_ptr<net::Exchange>& exchange) {
  const Router::Method* method = router_.FindGrpc(exchange->path());
  if (method == nullptr || exchange->method() != "POST") {
    return net::FailGrpc(
        *exchange, absl::UnimplementedError(fmt::format("unknown method {}", exchange->path())));
  }
  const auto invoke = [this, audience, method](const std::shared_ptr<net::Exchange>& whole) {
    if (method->kind == Kind::kUnary) {
      return Invoke(*method, audience, *whole, "", NewGrpcCall(whole, max_message_bytes_));
    }
    std::unique_ptr<StreamCall> call = NewGrpcStream(executor_, whole, *method, max_message_bytes_);
    const std::unique_ptr<google::protobuf::Message> request(method->request->New());
    if (method->kind != Kind::kBidiStream) {
      const absl::Status read = ReadGrpcRequest(*whole, max_message_bytes_, *request);
      if (!read.ok()) call->Finish(read);
    }
    Open(audience, *whole, "", *request, std::move(call));
  };
  if (method->kind == Kind::kBidiStream) return invoke(exchange);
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
  gateway_.Read(exchange, *method->request, [=, this](Gateway::Request request) {
    if (method->kind != Kind::kUnary) {
      return Open(audience, *exchange, kGatewayMetadata, *request,
                  gateway_.NewStream(exchange, *method));
    }
    Invoke(*method, audience, *exchange, kGatewayMetadata,
           gateway_.NewCall(exchange, std::move(request)));
  });
}

absl::Status FrontEnd::Check(const net::Exchange& exchange, std::string_view prefix) const {
  const std::string_view version = ApiVersion(exchange, prefix);
  if (!google::protobuf::internal::IsStructurallyValidUTF8({version.data(), version.size()})) {
    return errors::InvalidApiVersion();
  }
  if (host_.leader() == MemberId{} && NeedsLeader(exchange, prefix)) return errors::NoLeader();
  return absl::OkStatus();
}

void FrontEnd::Invoke(const Router::Method& method, Audience audience,
                      const net::Exchange& exchange, std::string_view prefix,
                      std::unique_ptr<Call> call) {
  call = Metered(std::move(call), metrics_.Begin(method, ApiVersion(exchange, prefix)));
  if (const absl::Status status = Check(exchange, prefix); !status.ok()) return call->Fail(status);
  method.invoke(Identify(host_, audience, exchange, prefix), std::move(call));
}

void FrontEnd::Open(Audience audience, const net::Exchange& exchange, std::string_view prefix,
                    google::protobuf::Message& request, std::unique_ptr<StreamCall> call) {
  if (const absl::Status status = Check(exchange, prefix); !status.ok()) call->Finish(status);
  CallMeter meter = metrics_.Begin(call->method(), ApiVersion(exchange, prefix));
  open_calls_.Start(std::move(call), Identify(host_, audience, exchange, prefix), request,
                    NeedsLeader(exchange, prefix), std::move(meter));
}

}  // namespace quorate::service

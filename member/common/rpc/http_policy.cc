#include "member/common/rpc/http_policy.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "member/common/net/grpc.h"
#include "member/common/rpc/gateway.h"
#include "member/common/rpc/http_response.h"

namespace quorate::rpc {
namespace {

bool AllowsAll(const std::vector<std::string>& list) {
  return list.empty() || std::ranges::count(list, "*") > 0;
}

const std::string* Find(const std::vector<std::string>& list, std::string_view text) {
  const auto found = std::ranges::find_if(list, [text](const std::string& item) {
    return absl::EqualsIgnoreCase(item, AbslView(text));
  });
  return found == list.end() ? nullptr : &*found;
}

// Without the port, or an IPv6 address's brackets.
std::string_view Host(const net::Exchange& exchange) {
  std::string_view host = exchange.header(":authority");
  if (host.empty()) host = exchange.header("host");
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return host.substr(0, host.find(':'));
}

bool Reject(net::Exchange& exchange, int status, std::string_view reason) {
  exchange.Respond(status, {{"content-type", kPlainText}}, fmt::format("{}\n", reason), {});
  return false;
}

}  // namespace

bool HttpPolicy::Admit(net::Exchange& exchange) const {
  if (net::IsGrpc(exchange)) {
    if (!grpc) {
      net::FailGrpc(exchange, absl::UnimplementedError(
                                  "this port serves no gRPC; use one of --listen-client-urls"));
    }
    return grpc;
  }
  if (!http)
    return Reject(exchange, 404,
                  "this port serves only gRPC; use one of --listen-client-http-urls");
  if (!AllowsAll(hosts) && !Host(exchange).empty() && Find(hosts, Host(exchange)) == nullptr) {
    return Reject(exchange, 421,
                  "the request's host is not in --host-whitelist; add it, or use https");
  }
  if (!AllowsAll(origins)) {
    // Omitting the CORS headers would only hide the response: the web page's write would still
    // happen.
    const std::string_view origin = exchange.header("origin");
    const std::string* allowed = origin.empty() ? &origins.front() : Find(origins, origin);
    if (allowed == nullptr) return Reject(exchange, 403, "the request's origin is not in --cors");
    exchange.set_allowed_origin(*allowed);
  }
  if (!gateway && exchange.method() != "OPTIONS" && GatewayPath(exchange.path())) {
    return Reject(exchange, 404, "the gateway is off; see --enable-grpc-gateway");
  }
  return true;
}

}  // namespace quorate::rpc

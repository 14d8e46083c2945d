#include "member/proxy/probes.h"

#include "member/common/api/kv.pb.h"
#include "member/common/metrics/process.h"
#include "member/common/rpc/http_response.h"
#include "member/common/rpc/probes.h"
#include "member/proxy/identity.h"

namespace quorate::proxy {
namespace {

constexpr Duration kHealthTimeout = std::chrono::seconds(2);

void ReportHealth(net::Exchange& exchange, std::string_view reason) {
  rpc::Respond(
      exchange, reason.empty() ? 200 : 503, rpc::kPlainText,
      fmt::format(R"({{"health":"{}","reason":{}}})", reason.empty(), rpc::JsonString(reason)));
}

}  // namespace

Probes::Probes(Executor& executor, MemberPool& members, std::function<void(metrics::Page&)> report)
    : executor_(executor), members_(members), report_(std::move(report)) {}

void Probes::Serve(const std::shared_ptr<net::Exchange>& exchange) {
  const std::string_view path = exchange->method() == "GET" ? exchange->path() : "";
  if (path == "/health") return ServeClusterHealth(exchange);
  if (exchange->path() == "/metrics" || exchange->path() == "/proxy/metrics") {
    return ServeMetrics(*exchange);
  }
  if (path == "/readyz" || path == "/proxy/health") {
    return ReportHealth(*exchange, members_.connected() ? "" : "no member can be reached");
  }
  rpc::ServeCommonProbes(*exchange);
}

// As in etcd, a read that gets an auth error shows that the cluster responds.
void Probes::ServeClusterHealth(const std::shared_ptr<net::Exchange>& exchange) {
  etcdserverpb::RangeRequest request;
  request.set_key("a");
  request.set_count_only(true);
  members_.Call(kRangePath, {.needs_leader = true, .timeout = kOwnTimeout}, request,
                [exchange](const absl::StatusOr<std::string_view>& response) {
                  ReportHealth(*exchange,
                               IsAuthError(response.status()) ? "" : Message(response.status()));
                });
  // The first response closes the exchange, so a second has no effect.
  executor_.After(kHealthTimeout, [exchange] { ReportHealth(*exchange, errors::TimedOut.text); });
}

void Probes::ServeMetrics(net::Exchange& exchange) const {
  metrics::Page page;
  report_(page);
  metrics::ReportProcess(page);
  rpc::RespondWithMetrics(exchange, page.Text());
}

}  // namespace quorate::proxy

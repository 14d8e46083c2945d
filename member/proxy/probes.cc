#include "member/proxy/probes.h"

#include "member/common/api/kv.pb.h"
#include "member/common/metrics/process.h"
#include "member/common/rpc/http_response.h"
#include "member/common/rpc/probes.h"
#include "member/proxy/identity.h"

namespace quorate::proxy {
namespace {

constexpr Duration kHealthPatience = std::chrono::seconds(2);

void ReportHealth(net::Exchange& exchange, std::string_view fault) {
  rpc::Respond(
      exchange, fault.empty() ? 200 : 503, rpc::kPlainText,
      fmt::format(R"({{"health":"{}","reason":{}}})", fault.empty(), rpc::JsonString(fault)));
}

}  // namespace

Pages::Pages(Executor& executor, Members& members, std::function<void(metrics::Page&)> report)
    : executor_(executor), members_(members), report_(std::move(report)) {}

void Pages::Serve(const std::shared_ptr<net::Exchange>& exchange) {
  const std::string_view path = exchange->method() == "GET" ? exchange->path() : "";
  if (path == "/health") return ServeClusterHealth(exchange);
  if (path == "/metrics" || path == "/proxy/metrics") return ServeMetrics(*exchange);
  if (path == "/readyz" || path == "/proxy/health") {
    return ReportHealth(*exchange, members_.connected() ? "" : "no member can be reached");
  }
  rpc::ServeCommonProbes(*exchange);
}

// As in etcd, a read that is refused has shown that the cluster answers.
void Pages::ServeClusterHealth(const std::shared_ptr<net::Exchange>& exchange) {
  etcdserverpb::RangeRequest request;
  request.set_key("a");
  request.set_count_only(true);
  members_.Call("/etcdserverpb.KV/Range", {.needs_leader = true, .timeout = kOwnTimeout}, request,
                [exchange](const absl::StatusOr<std::string_view>& answer) {
                  ReportHealth(*exchange,
                               IsRefusal(answer.status()) ? "" : Message(answer.status()));
                });
  // The first answer closes the exchange.
  executor_.After(kHealthPatience, [exchange] { ReportHealth(*exchange, errors::TimedOut.text); });
}

void Pages::ServeMetrics(net::Exchange& exchange) const {
  metrics::Page page;
  report_(page);
  metrics::ReportProcess(page);
  rpc::Respond(exchange, 200, metrics::Page::kContentType, page.Text());
}

}  // namespace quorate::proxy

#include "member/service/metrics/check_counts.h"

namespace quorate::service {

void CheckCounts::Add(const net::Exchange& exchange, std::span<const rpc::ProbeCheck> checks) {
  if (exchange.closed()) return;
  const std::string probe(rpc::ProbeOf(exchange.path()).substr(1));
  for (const auto& [name, result] : checks) {
    if (!rpc::IsCheckRequested(exchange, name)) continue;
    Results& results = results_[{probe, std::string(name)}];
    results.last_passed = result.ok();
    ++(result.ok() ? results.passed : results.failed);
  }
}

void CheckCounts::Report(metrics::Page& page) const {
  for (const auto& [check, results] : results_) {
    const auto& [probe, name] = check;
    page.Gauge("etcd_server_healthcheck", "Whether a check passed the last time.",
               results.last_passed, {{"name", name}, {"type", probe}});
    for (const auto& [status, count] :
         {std::pair("success", results.passed), {"error", results.failed}}) {
      page.Counter("etcd_server_healthchecks_total", "The results of a check.", count,
                   {{"name", name}, {"status", status}, {"type", probe}});
    }
  }
}

}  // namespace quorate::service

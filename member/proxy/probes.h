#pragma once

#include <memory>

#include "member/common/metrics/page.h"
#include "member/common/net/exchange.h"
#include "member/proxy/member_pool.h"

namespace quorate::proxy {

// Serves the proxy's probes, version and metrics.
class Probes {
 public:
  // `report` adds the proxy's own metrics to those of the process.
  Probes(Executor& executor, MemberPool& members, std::function<void(metrics::Page&)> report);

  void Serve(const std::shared_ptr<net::Exchange>& exchange);

 private:
  void ServeClusterHealth(const std::shared_ptr<net::Exchange>& exchange);
  void ServeMetrics(net::Exchange& exchange) const;

  Executor& executor_;
  MemberPool& members_;
  const std::function<void(metrics::Page&)> report_;
};

}  // namespace quorate::proxy

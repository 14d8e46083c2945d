#pragma once

#include <string>
#include <thread>

#include "member/common/net/http_server.h"
#include "operator/kube/counting_http.h"
#include "operator/reconcile/cluster_metrics.h"
#include "operator/reconcile/vitals.h"

namespace quorate::reconcile {

// Serves /metrics, /livez and /readyz from a thread of its own. Only the replica that leads shows
// series about clusters, so that none appears twice.
class MetricsServer {
 public:
  // `listening` is a socket that listens. The others must outlive the server.
  MetricsServer(net::Socket listening, const Vitals& vitals, const Caches& caches,
                const kube::CountingHttp& traffic);
  ~MetricsServer();

 private:
  void Answer(net::Exchange& exchange);
  std::string Metrics();

  const Vitals& vitals_;
  const Caches& caches_;
  const kube::CountingHttp& traffic_;
  ClusterMetrics clusters_;
  net::EventLoop loop_;
  net::HttpServer server_;
  std::thread thread_;
};

}  // namespace quorate::reconcile

#pragma once

#include <string>
#include <thread>

#include "member/common/net/http_server.h"
#include "operator/kube/counting_http.h"
#include "operator/main/cluster_metrics.h"
#include "operator/main/operator_metrics.h"

namespace quorate::main {

// Serves /metrics, /livez and /readyz from a thread of its own. Only the leading replica exports
// the metrics about clusters, so that no series appears twice.
class MetricsServer {
 public:
  // `listening` must be a listening socket. The other arguments must outlive the server.
  MetricsServer(net::Socket listening, const OperatorMetrics& operator_metrics,
                const io::Caches& caches, const kube::CountingHttp& traffic);
  ~MetricsServer();

 private:
  void Handle(net::Exchange& exchange);
  std::string Metrics();

  const OperatorMetrics& operator_metrics_;
  const io::Caches& caches_;
  const kube::CountingHttp& traffic_;
  ClusterMetrics clusters_;
  net::EventLoop loop_;
  net::HttpServer server_;
  std::thread thread_;
};

}  // namespace quorate::main

#include "operator/main/metrics_server.h"

#include "member/common/metrics/process.h"

namespace quorate::main {

// No request here has a body.
MetricsServer::MetricsServer(net::Socket listening, const OperatorMetrics& operator_metrics,
                             const io::Caches& caches, const kube::CountingHttp& traffic)
    : operator_metrics_(operator_metrics),
      caches_(caches),
      traffic_(traffic),
      clusters_(caches),
      server_(loop_, {.input_bytes = 64 << 10, .streams = 16},
              [this](const auto& exchange) { Handle(*exchange); }) {
  server_.Serve(std::move(listening), /*tls=*/nullptr);
  thread_ = std::thread([this] { loop_.Run(); });
}

MetricsServer::~MetricsServer() {
  loop_.Post([this] { loop_.Stop(); });
  thread_.join();
}

void MetricsServer::Handle(net::Exchange& exchange) {
  const auto respond = [&](int status, std::string body, std::string_view type = "text/plain") {
    exchange.Respond(status, {{"content-type", type}}, std::move(body), {});
  };
  const auto probe = [&](bool ok, const char* failure) {
    respond(ok ? 200 : 503, ok ? "ok\n" : failure);
  };
  const std::string_view path = exchange.path();
  if (path == "/metrics") return respond(200, Metrics(), metrics::Page::kContentType);
  if (path == "/livez") return probe(operator_metrics_.IsAlive(), "the main loop hangs\n");
  if (path == "/readyz") {
    return probe(operator_metrics_.IsReady(),
                 "Kubernetes has not been read yet; the log says why\n");
  }
  respond(404, "there are only /metrics, /livez and /readyz\n");
}

std::string MetricsServer::Metrics() {
  metrics::Page page;
  metrics::ReportProcess(page);
  operator_metrics_.Report(page);
  for (const auto& [request, count] : traffic_.counts()) {
    page.Counter("quorate_operator_api_requests_total",
                 "Requests to Kubernetes, except for the Lease. The code is 0 if no response came.",
                 count, {{"method", request.first}, {"code", std::to_string(request.second)}});
  }
  for (const auto& [plural, cache] : caches_.all()) {
    page.Counter("quorate_operator_watch_errors_total", "Lists and watches that failed.",
                 cache.errors(), {{"kind", std::string(cache.kind().name)}});
  }
  // A page takes several times the memory of its text, so the large pages are built one after the
  // other.
  std::string text = std::exchange(page, {}).Text();
  if (!operator_metrics_.IsLeading()) return text;
  clusters_.ReportResources(page);
  text += std::exchange(page, {}).Text();
  clusters_.ReportCertificates(page);
  text += page.Text();
  return text;
}

}  // namespace quorate::main

#pragma once

#include <prometheus/metric_family.h>

#include <string>
#include <string_view>
#include <vector>

namespace quorate::metrics {

// The values of one scrape of /metrics. Each component keeps plain counters, and adds them to the
// page only during a scrape. Series of one name may be added in any order.
class Page {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  static constexpr std::string_view kContentType = "text/plain; version=0.0.4; charset=utf-8";

  void Gauge(std::string_view name, std::string_view help, double value, Labels labels = {});
  void Counter(std::string_view name, std::string_view help, double value, Labels labels = {});
  void Histogram(std::string_view name, std::string_view help,
                 prometheus::ClientMetric::Histogram value, Labels labels = {});

  // In Prometheus's text format.
  std::string Text() const;

 private:
  prometheus::ClientMetric& Add(std::string_view name, std::string_view help,
                                prometheus::MetricType type, Labels labels);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace quorate::metrics

#include "member/service/metrics_page.h"

#include <prometheus/text_serializer.h>

#include <algorithm>

namespace quorate::service {

using prometheus::MetricType;

void MetricsPage::Gauge(std::string_view name, std::string_view help, double value, Labels labels) {
  Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
}

void MetricsPage::Counter(std::string_view name, std::string_view help, double value,
                          Labels labels) {
  Add(name, help, MetricType::Counter, std::move(labels)).counter.value = value;
}

void MetricsPage::Histogram(std::string_view name, std::string_view help,
                            prometheus::ClientMetric::Histogram value, Labels labels) {
  Add(name, help, MetricType::Histogram, std::move(labels)).histogram = std::move(value);
}

std::string MetricsPage::Text() const { return prometheus::TextSerializer().Serialize(families_); }

prometheus::ClientMetric& MetricsPage::Add(std::string_view name, std::string_view help,
                                           MetricType type, Labels labels) {
  auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
  if (family == families_.end())
    family = families_.insert(family, {std::string(name), std::string(help), type});
  prometheus::ClientMetric& series = family->metric.emplace_back();
  series.label = std::move(labels);
  return series;
}

}  // namespace quorate::service

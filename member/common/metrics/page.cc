#include "member/common/metrics/page.h"

#include <prometheus/text_serializer.h>

#include <algorithm>

namespace quorate::metrics {

using prometheus::MetricType;

void Page::Gauge(std::string_view name, std::string_view help, double value, Labels labels) {
  Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
}

void Page::Counter(std::string_view name, std::string_view help, double value, Labels labels) {
  Add(name, help, MetricType::Counter, std::move(labels)).counter.value = value;
}

void Page::Histogram(std::string_view name, std::string_view help,
                     prometheus::ClientMetric::Histogram value, Labels labels) {
  Add(name, help, MetricType::Histogram, std::move(labels)).histogram = std::move(value);
}

std::string Page::Text() const { return prometheus::TextSerializer().Serialize(families_); }

prometheus::ClientMetric& Page::Add(std::string_view name, std::string_view help, MetricType type,
                                    Labels labels) {
  auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
  if (family == families_.end())
    family = families_.insert(family, {std::string(name), std::string(help), type});
  prometheus::ClientMetric& series = family->metric.emplace_back();
  series.label = std::move(labels);
  return series;
}

}  // namespace quorate::metrics

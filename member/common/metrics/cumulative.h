#pragma once

#include <prometheus/client_metric.h>

#include <cmath>

#include "member/common/base/histogram.h"

namespace quorate::metrics {

// `histogram` in the form that Page::Histogram takes.
inline prometheus::ClientMetric::Histogram Cumulative(const Histogram& histogram) {
  prometheus::ClientMetric::Histogram cumulative{.sample_sum = histogram.sum()};
  double bound = histogram.first_bound();
  for (const uint64_t count : histogram.counts()) {
    cumulative.sample_count += count;
    cumulative.bucket.push_back({cumulative.sample_count, bound});
    bound *= 2;
  }
  cumulative.bucket.back().upper_bound = INFINITY;
  return cumulative;
}

}  // namespace quorate::metrics

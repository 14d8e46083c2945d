#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "member/common/base/check.h"
#include "member/common/base/clock.h"

namespace quorate {

// A histogram whose bounds double, as in etcd. It needs no allocation and no lock.
class Histogram {
 public:
  Histogram(double first_bound, size_t bounds) : first_bound_(first_bound), bounds_(bounds) {
    QUORATE_CHECK(bounds < counts_.size(), "a histogram has too many buckets: bounds={}", bounds);
  }

  void Add(double value) {
    size_t bucket = 0;
    for (double bound = first_bound_; bucket < bounds_ && value > bound; bound *= 2) ++bucket;
    ++counts_[bucket];
    sum_ += value;
  }
  void AddSeconds(Duration duration) { Add(Seconds(duration)); }
  void AddMilliseconds(Duration duration) { Add(1000 * Seconds(duration)); }

  double first_bound() const { return first_bound_; }
  // Not cumulative. The last is for the values above all bounds.
  std::span<const uint64_t> counts() const { return {counts_.data(), bounds_ + 1}; }
  double sum() const { return sum_; }

 private:
  double first_bound_;
  size_t bounds_;
  std::array<uint64_t, 25> counts_{};
  double sum_ = 0;
};

}  // namespace quorate

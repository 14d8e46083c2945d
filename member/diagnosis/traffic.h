#pragma once

#include <memory>

#include "member/diagnosis/heavy_hitters.h"
#include "member/diagnosis/subject.h"

namespace quorate::diagnosis {

// The load of the last minute, by user, client and prefix. Its memory is fixed.
class Traffic {
 public:
  static constexpr Duration kSliceTime = std::chrono::seconds(10);
  // The newest is still being filled.
  static constexpr int kSlices = 7;
  // A request counts for this many of its key's prefixes, or for the key if that has none.
  static constexpr int kPrefixLevels = 3;

  explicit Traffic(Instant now) : start_(now) {}

  void Add(const Subject& subject, const Load& load, Instant now);
  // Sets the window, the total and the rows.
  void Report(admin::v1::TopRequest::By by, Instant now, admin::v1::TopResponse& response) const;

 private:
  struct Slice {
    int64_t number = 0;
    Load total;
    std::array<HeavyHitters, admin::v1::TopRequest::By_ARRAYSIZE> by;
  };

  int64_t SliceNumber(Instant now) const { return (now - start_) / kSliceTime; }

  const Instant start_;
  std::array<std::unique_ptr<Slice>, kSlices> slices_;
};

}  // namespace quorate::diagnosis

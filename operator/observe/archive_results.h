#pragma once

#include <vector>

#include "member/common/base/clock.h"
#include "operator/model/observed.h"

namespace quorate::observe {

// What the steps ListArchive and FindPoint returned, kept for later passes. If these results are
// lost, Plan asks for the calls again. No I/O.
class ArchiveResults {
 public:
  explicit ArchiveResults(const Clock& clock) : clock_(clock) {}

  void RecordListing(const model::Storage& storage, std::vector<ClusterId> clusters);
  void RecordPointCheck(model::PointCheck check) { point_check_ = std::move(check); }

  // Fills in Observed::point_check, and Observed::archives with the listings that are still fresh.
  void AddTo(model::Observed& observed) const;

 private:
  struct Listing {
    Instant at;
    std::vector<ClusterId> clusters;
  };

  const Clock& clock_;
  model::ByName<Listing> listings_;
  model::PointCheck point_check_;
};

}  // namespace quorate::observe

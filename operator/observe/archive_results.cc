#include "operator/observe/archive_results.h"

#include "operator/observe/sources.h"

namespace quorate::observe {
namespace {

// A decision may need two listings.
constexpr Duration kListingLifetime = 2 * kSourceCallDeadline;

}  // namespace

void ArchiveResults::RecordListing(const model::Storage& storage, std::vector<ClusterId> clusters) {
  listings_[Describe(storage)] = {clock_.Now(), std::move(clusters)};
}

void ArchiveResults::AddTo(model::Observed& observed) const {
  observed.archives.clear();
  for (const auto& [location, listing] : listings_) {
    if (clock_.Now() - listing.at < kListingLifetime)
      observed.archives[location] = listing.clusters;
  }
  observed.point_check = point_check_;
}

}  // namespace quorate::observe

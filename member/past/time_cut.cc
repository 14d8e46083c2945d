#include "member/past/time_cut.h"

namespace quorate::past {

void TimeCut::Add(store::Revision revision, std::optional<uint64_t> time_ms) {
  if (time_ms && *time_ms <= time_ms_) {
    before_ = revision;
    unknown_ = 0;
  } else if (after_ == 0 && time_ms) {
    after_ = revision;
  } else if (after_ == 0 && unknown_ == 0) {
    unknown_ = revision;
  }
}

absl::StatusOr<store::Revision> TimeCut::Result() const {
  if (after_ != 0 && after_ <= before_) {
    return absl::FailedPreconditionError(fmt::format(
        "that time is ambiguous, because a clock went back: revision {} is later than it, and "
        "revision {} is not; name a revision",
        after_, before_));
  }
  if (unknown_ != 0) {
    return absl::OutOfRangeError(fmt::format(
        "the store does not know the time of revision {}, which may be before or after that time",
        unknown_));
  }
  if (before_ != 0) return before_;
  return absl::OutOfRangeError("the store's history is compacted past that time");
}

}  // namespace quorate::past

#include "member/replica/leader/batch_pacer.h"

#include <algorithm>

namespace quorate::replica {
namespace {

constexpr Duration kLatePart = BatchPacer::kInterval / 4;
// Without credit, one batch is held this often, to see whether the load has changed.
constexpr Duration kTrialInterval = std::chrono::milliseconds(100);
// Holding goes on if at least one batch in four gains from it.
constexpr int kCreditPerGain = 3;
constexpr int kMaxCredit = 16;

}  // namespace

std::optional<Instant> BatchPacer::HoldUntil(Instant now, size_t waiting, bool overlapping) {
  if (held_ > 0 && waiting > held_ && now >= next_batch_ - kLatePart) grew_late_ = true;
  const bool full = waiting >= kFullBatch;
  if (now < next_batch_ && !full) {
    if (credit_ == 0 && overlapping && now >= next_trial_) {
      credit_ = 1;
      next_trial_ = now + kTrialInterval;
    }
    if (credit_ > 0) {
      held_ = waiting;
      return next_batch_;
    }
  }
  if (held_ > 0)
    credit_ = std::min(credit_ + (grew_late_ || full ? kCreditPerGain : -1), kMaxCredit);
  held_ = 0;
  grew_late_ = false;
  next_batch_ = now + kInterval;
  return std::nullopt;
}

}  // namespace quorate::replica

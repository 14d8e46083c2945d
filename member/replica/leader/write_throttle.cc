#include "member/replica/leader/write_throttle.h"

#include <algorithm>

#include "member/common/base/log.h"

namespace quorate::replica {
namespace {

// Writes are slowed so that filling the log takes this long. There is one value for each attempt to
// send a snapshot.
constexpr int64_t kSecondsToFill[] = {32, 128, 512};
// Small writes may exceed the rate by 1/kHeadStartShare of the log, so that lease expiries and
// locks do not wait behind large writes.
constexpr uint64_t kSmallCommandBytes = 16 << 10;
constexpr int64_t kHeadStartShare = 32;

}  // namespace

int64_t WriteThrottle::Rate() const { return capacity_ / kSecondsToFill[failures_]; }

void WriteThrottle::Tick(bool sending, const LogRetention::Backlog& backlog) {
  const raft::Leadership* leadership = context_.core.leadership();
  const bool grown = backlog.bytes >= backlog.capacity / 4;
  const bool needed =
      leadership != nullptr &&
      (sending || std::ranges::any_of(leadership->Peers(), &raft::PeerView::needs_snapshot));
  // After its snapshot, a member still has to receive the entries that were kept for it.
  recovering_ = needed || (recovering_ && leadership != nullptr && grown);
  if (!recovering_) failures_ = 0;

  const bool can_catch_up = recovering_ && !backlog.broken;
  const bool overflows = can_catch_up && backlog.bytes >= backlog.capacity;
  if (!std::exchange(overflowing_, overflows) && overflows) {
    LogWarning(
        "writes were too fast for a member to catch up, so it needs another snapshot attempts={}",
        ++failures_);
  }

  const bool was_throttling = throttling_;
  throttling_ = can_catch_up && grown && !overflows && failures_ < std::ssize(kSecondsToFill);
  const int64_t elapsed = Milliseconds(context_.now - std::exchange(refilled_at_, context_.now));
  if (!throttling_) return;
  capacity_ = static_cast<int64_t>(backlog.capacity);
  if (!was_throttling) {
    LogInfo("slowing writes while a member catches up bytes_per_second={}", Rate());
  }
  allowance_ = std::min(allowance_ + Rate() * elapsed / 1000, Rate() / 10);
}

bool WriteThrottle::exhausted() const {
  return throttling_ && allowance_ <= -capacity_ / kHeadStartShare;
}

void WriteThrottle::OnSave() {
  if (context_.core.log().HasUnsaved()) return;
  // Commands that had to wait can be appended while this write is in progress.
  if (std::exchange(unsaved_bytes_, 0) >= context_.space.largest_write) context_.wake();
}

bool WriteThrottle::FitsOnDisk(uint64_t bytes) const {
  return bytes <= context_.space.largest_command && unsaved_bytes_ < context_.space.largest_write;
}

bool WriteThrottle::Spend(uint64_t bytes) {
  if (bytes <= kSmallCommandBytes ? exhausted() : allowance_ <= 0) return false;
  allowance_ -= static_cast<int64_t>(bytes + raft::EntryBytes({}));
  return true;
}

}  // namespace quorate::replica

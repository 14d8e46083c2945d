#pragma once

#include <cstdint>

#include "member/replica/context.h"
#include "member/replica/log_retention.h"

namespace quorate::replica {

// Throttles a leader's writes, so that a member that is receiving a snapshot can catch up.
//
// That member needs all entries after its snapshot, and the leader's room for them is limited (see
// LogRetention). If writes are too fast, the member needs another snapshot, and the same happens
// again. So once a quarter of that room is used, writes are limited to a rate, and to a lower rate
// after each failed attempt. The rates are in proportion to the room, so an ample disk slows
// nobody. After the lowest rate the leader gives up: one unhealthy member must not slow the cluster
// forever.
class WriteThrottle {
 public:
  explicit WriteThrottle(Context& context) : context_(context) {}

  // Call it before the log is trimmed. `sending` says whether a snapshot is being sent.
  void Tick(bool sending, const LogRetention::Backlog& backlog);

  bool throttling() const { return throttling_; }
  // Whether no command at all may be appended until a later tick.
  bool exhausted() const;
  // Whether the rate and the disk space allow a command of `bytes` now. If so, the command is
  // counted.
  bool Admit(uint64_t bytes) {
    if (!FitsOnDisk(bytes) || (throttling_ && !Spend(bytes))) return false;
    unsaved_bytes_ += bytes;
    return true;
  }
  // Call it after each attempt to start a write of the log.
  void OnSave();

 private:
  bool FitsOnDisk(uint64_t bytes) const;
  bool Spend(uint64_t bytes);
  // In bytes a second.
  int64_t Rate() const;

  Context& context_;
  bool recovering_ = false;
  int64_t capacity_ = 0;
  bool overflowing_ = false;
  int failures_ = 0;
  bool throttling_ = false;
  // The bytes that may be appended now. Negative if writes are ahead of the rate.
  int64_t allowance_ = 0;
  Instant refilled_at_;
  // Appended since the log's last write began.
  uint64_t unsaved_bytes_ = 0;
};

}  // namespace quorate::replica

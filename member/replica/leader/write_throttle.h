#pragma once

#include <optional>

#include "member/replica/context.h"

namespace quorate::replica {

// Slows a leader's writes, so that a member which is getting a snapshot can catch up.
//
// Such a member needs all the entries after its snapshot, and the leader keeps only so many. If
// writers outrun that, the member needs another snapshot, and the same happens again. So once the
// log has grown, writes are held to a pace, and to a slower one each time that was not enough.
// After the slowest the leader gives up: one sick member must not hold back the cluster for ever.
class WriteThrottle {
 public:
  explicit WriteThrottle(Context& context) : context_(context) {}

  // Call it before the log is trimmed. `sending` is where the oldest snapshot under way ends.
  void Tick(std::optional<LogIndex> sending);

  bool throttling() const { return throttling_; }
  // Whether no command at all may be appended until a later tick.
  bool exhausted() const;
  // Whether a command of `bytes` may be appended now, which the disk's space has a say in too. If
  // so, it is counted.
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
  int failures_ = 0;
  bool throttling_ = false;
  // It goes below zero by what is appended ahead of time.
  int64_t allowance_ = 0;
  Instant refilled_at_;
  // Appended since the log's last write began.
  uint64_t unsaved_bytes_ = 0;
};

}  // namespace quorate::replica

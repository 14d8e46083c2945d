#pragma once

#include <optional>
#include <string>

#include "member/backup/bucket/open.h"
#include "member/common/base/schedule.h"

namespace quorate::archive {

// The backup settings of a member. They apply while the member is the leader.
struct Settings {
  // The shipper sets the stop token.
  bucket::Options storage;
  // The file is read again every minute. Empty for no encryption.
  std::string encryption_key_file;
  Schedule schedule;
  // When the newest point is restored as a test. Unset: never.
  std::optional<Schedule> verify_schedule;
  // How far back every point can be restored.
  Duration retention = std::chrono::hours(168);
  // While uploads fail, a larger backlog is dropped and replaced by a new snapshot, which leaves a
  // gap. Zero derives it from the quota.
  uint64_t backlog_bytes = 0;
  // A snapshot is due early once the changes since the last one are larger than both that snapshot
  // and this.
  uint64_t min_bytes_between_snapshots = 1 << 30;
};

}  // namespace quorate::archive

#pragma once

#include <string>

#include "member/backup/bucket/s3.h"
#include "member/common/base/schedule.h"

namespace quorate::archive {

// How a member backs up while it leads.
struct Settings {
  // The shipper sets the stop token.
  bucket::S3Options s3;
  // It is read again every minute. Empty for no encryption.
  std::string encryption_key_file;
  Schedule schedule;
  // Every point in this much of the past can be restored.
  Duration retention = std::chrono::hours(168);
  // When this much waits to be shipped, it is given up for a new snapshot, which leaves a gap.
  uint64_t backlog_bytes = 256 << 20;
};

}  // namespace quorate::archive

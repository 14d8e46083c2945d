#pragma once

#include <string>

#include "member/base/schedule.h"
#include "member/objects/s3.h"

namespace quorate::archive {

// How a member backs up while it leads.
struct Settings {
  // The shipper sets the stop token.
  objects::S3Options s3;
  // It is read again every minute. Empty for no encryption.
  std::string encryption_key_file;
  Schedule schedule;
  // Every point in this much of the past can be restored.
  Duration retention = std::chrono::hours(168);
  // When this much waits to be shipped, it is given up for a new snapshot, which leaves a gap.
  uint64_t backlog_bytes = 256 << 20;
};

}  // namespace quorate::archive

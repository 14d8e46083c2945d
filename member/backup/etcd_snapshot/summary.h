#pragma once

#include <cstdint>
#include <string>

#include "member/backup/etcd_snapshot/snapshot_file.h"

namespace quorate::etcd_snapshot {

// The figures of `etcdutl snapshot status` since etcd 3.6.
struct Summary {
  // The CRC-32C of each bucket's name, keys and values.
  uint32_t hash = 0;
  // The revision of the last record in the history, or zero.
  store::Revision revision = 0;
  uint64_t live_keys = 0;
  uint64_t database_bytes = 0;
  std::string storage_version;
};

// Reads every record. It holds a checksum of each live key in memory.
absl::StatusOr<Summary> Summarize(const SnapshotFile& file);

}  // namespace quorate::etcd_snapshot

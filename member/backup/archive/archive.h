// The continuous backup of a cluster in a bucket. docs/backup.md explains its terms.
//
// This folder has the format and the catalog. writing/ uploads, merges and deletes objects, and
// starts at shipper.h. reading/ plans a restore, replays it, and verifies an archive.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "member/backup/bucket/bucket.h"
#include "member/common/api/backup.pb.h"

namespace quorate::archive {

using admin::v1::Point;

// The newest version of the layout and of the objects' content.
//
//   2  Heads name ancestors and are written once. Changes name their writer, and are merged. There
//      are receipts and heartbeats, and times can go back.
inline constexpr uint32_t kFormat = 2;

// Snapshots and changes under one prefix.
struct Archive {
  std::shared_ptr<bucket::Bucket> bucket;
  // From bucket::CleanKey, or empty for no encryption.
  std::string secret;
};

// Reports how many bytes are done. `total` is zero while it is unknown. Returning an error cancels
// the work, which then fails with the same error.
using Progress = std::function<absl::Status(uint64_t done, uint64_t total)>;

}  // namespace quorate::archive

#pragma once

#include <string>

#include "member/backup/founding.h"

namespace quorate::backup {

struct RestoreOptions {
  std::string data_dir;
  // The cluster id is only a seed. The real one also depends on the snapshot and the bump, so that
  // a member with other data, or none, or of the old cluster, is turned away and cannot diverge.
  Founding founding;
  DigestCheck digest_check = DigestCheck::kRequired;
  // If positive, it is added to the revision, and all earlier ones count as compacted.
  store::Revision bump = 0;
};

struct Restored {
  ClusterId cluster{};
  Revisions revisions;
};

// Makes a member's data directory from a snapshot in etcd's format. The directory must be missing
// or empty, and a failure leaves it so.
absl::StatusOr<Restored> Restore(Disk& disk, const Input& snapshot, const RestoreOptions& options);

}  // namespace quorate::backup

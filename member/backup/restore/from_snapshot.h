#pragma once

#include <string>

#include "member/backup/restore/new_data_dir.h"

namespace quorate::restore {

struct SnapshotOptions {
  std::string data_dir;
  // The cluster id is only a seed. The real one also depends on the snapshot and the bump, so that
  // a member with other data, or none, or of the old cluster, is turned away and cannot diverge.
  NewCluster new_cluster;
  etcd_snapshot::DigestCheck digest_check = etcd_snapshot::DigestCheck::kRequired;
  // If positive, it is added to the revision, and all earlier ones count as compacted.
  store::Revision bump = 0;
};

struct Restored {
  ClusterId cluster{};
  etcd_snapshot::Revisions revisions;
};

// Makes a member's data directory from a snapshot in etcd's format. The directory must be missing
// or empty, and a failure leaves it so.
absl::StatusOr<Restored> FromSnapshot(Disk& disk, const etcd_snapshot::Input& snapshot,
                                      const SnapshotOptions& options);

}  // namespace quorate::restore

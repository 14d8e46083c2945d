// `quorate snapshot restore`: restores a snapshot into a data directory, without a running member.
#pragma once

#include <string>

#include "member/backup/restore/offline_data_dir.h"

namespace quorate::restore {

struct SnapshotOptions {
  std::string data_dir;
  std::string wal_dir;
  // The final cluster id is a hash of the id given here, the snapshot and the bump. So a member
  // with other data, with no data, or of the old cluster is refused, and cannot diverge.
  NewCluster new_cluster;
  etcd_snapshot::DigestCheck digest_check = etcd_snapshot::DigestCheck::kRequired;
  // A positive bump is added to the revision, and all earlier revisions count as compacted.
  store::Revision bump = 0;
};

struct Restored {
  ClusterId cluster{};
  etcd_snapshot::Revisions revisions;
};

// Makes a member's data directory from a snapshot in etcd's format. The directory must be missing
// or empty, and a failure leaves it that way.
absl::StatusOr<Restored> FromSnapshot(Disk& disk, const etcd_snapshot::Input& snapshot,
                                      const SnapshotOptions& options);

}  // namespace quorate::restore

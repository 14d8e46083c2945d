#include "member/backup/restore/offline_from_snapshot.h"

#include <algorithm>

#include "member/backup/restore/offline_staging.h"
#include "member/common/base/hash.h"

namespace quorate::restore {
namespace {

ClusterId DeriveClusterId(const etcd_snapshot::SnapshotFile& file, const SnapshotOptions& options) {
  const std::string origin = file.digest() + std::to_string(options.bump);
  return ClusterId{std::max<uint64_t>(Checksum(origin, Raw(options.new_cluster.cluster)), 1)};
}

absl::StatusOr<etcd_snapshot::Revisions> Bump(etcd_snapshot::Revisions revisions,
                                              store::Revision bump) {
  if (bump <= 0) return revisions;
  if (const store::Revision room = etcd_snapshot::kMaxRevision - revisions.current; bump > room) {
    return absl::InvalidArgumentError(fmt::format("--bump-revision can be at most {}", room));
  }
  return etcd_snapshot::Revisions{revisions.current + bump, revisions.current + bump};
}

}  // namespace

absl::StatusOr<Restored> FromSnapshot(Disk& disk, const etcd_snapshot::Input& snapshot,
                                      const SnapshotOptions& options) {
  // First, so that a wrong directory is refused before a large file is read.
  QUORATE_ASSIGN_OR_RETURN(const auto staging,
                           Staging::Open(disk, options.data_dir, options.wal_dir));
  QUORATE_ASSIGN_OR_RETURN(const etcd_snapshot::SnapshotFile file,
                           etcd_snapshot::SnapshotFile::Open(snapshot, options.digest_check));
  Restored restored{DeriveClusterId(file, options)};
  NewCluster new_cluster = options.new_cluster;
  new_cluster.cluster = restored.cluster;
  const auto fill = [&](engine::Engine& engine) -> absl::StatusOr<etcd_snapshot::Revisions> {
    QUORATE_ASSIGN_OR_RETURN(const etcd_snapshot::Revisions saved,
                             etcd_snapshot::Import(file, engine));
    QUORATE_ASSIGN_OR_RETURN(restored.revisions, Bump(saved, options.bump));
    return restored.revisions;
  };
  QUORATE_RETURN_IF_ERROR(CreateDataDir(disk, staging->path(), options.wal_dir, new_cluster, fill));
  QUORATE_RETURN_IF_ERROR(staging->Publish());
  return restored;
}

}  // namespace quorate::restore

#include "member/backup/restore/offline_from_archive.h"

#include "member/backup/archive/reading/replay.h"
#include "member/backup/restore/offline_data_dir.h"
#include "member/backup/restore/offline_staging.h"

namespace quorate::restore {

absl::StatusOr<admin::v1::Origin> FromArchive(Disk& disk, const Clock& clock,
                                              const archive::Archive& archive,
                                              const ArchiveOptions& options,
                                              const archive::Progress& progress) {
  QUORATE_ASSIGN_OR_RETURN(const auto staging,
                           Staging::Open(disk, options.data_dir, options.wal_dir));
  QUORATE_ASSIGN_OR_RETURN(const archive::RestorePlan restore_plan,
                           archive::AwaitRestorePlan(*archive.bucket, options.selector,
                                                     options.target, clock, progress));
  const etcd_snapshot::Revisions revisions =
      archive::BumpRevisions(restore_plan.family_revision, clock.Wall());
  admin::v1::Origin origin;
  origin.set_kind(admin::v1::Origin::ARCHIVE);
  origin.set_source(archive.bucket->Describe(restore_plan.timeline.name));
  origin.set_first_revision(revisions.current);
  const NewCluster new_cluster{options.cluster, MemberId{options.member.id()}, {options.member}};
  QUORATE_RETURN_IF_ERROR(CreateDataDir(
      disk, staging->path(), options.wal_dir, new_cluster,
      [&](engine::Engine& engine) -> absl::StatusOr<etcd_snapshot::Revisions> {
        QUORATE_ASSIGN_OR_RETURN(const archive::RestoredData copy,
                                 archive::Replay(archive, restore_plan, engine, progress));
        QUORATE_RETURN_IF_ERROR(archive::DetachFromOldCluster(copy, engine));
        *origin.mutable_point() = copy.point;
        return revisions;
      }));
  QUORATE_RETURN_IF_ERROR(staging->Publish());
  return origin;
}

}  // namespace quorate::restore

#include "member/archive/restore.h"

#include "member/archive/replay.h"
#include "member/backup/founding.h"
#include "member/backup/staging.h"

namespace quorate::archive {

absl::StatusOr<admin::v1::Origin> Restore(Disk& disk, const Clock& clock, const Archive& archive,
                                          const RestoreOptions& options, const Progress& progress) {
  QUORATE_ASSIGN_OR_RETURN(const auto staging, backup::Staging::Open(disk, options.data_dir));
  QUORATE_ASSIGN_OR_RETURN(
      const Route route, AwaitRoute(*archive.bucket, options.whose, options.goal, clock, progress));
  const backup::Revisions revisions = Jump(route.family_revision, clock.Wall());
  admin::v1::Origin origin;
  origin.set_kind(admin::v1::Origin::ARCHIVE);
  origin.set_source(archive.bucket->Describe(route.timeline.name));
  origin.set_first_revision(revisions.current);
  const backup::Founding founding{options.cluster, MemberId{options.member.id()}, {options.member}};
  QUORATE_RETURN_IF_ERROR(backup::FoundDataDir(
      disk, staging->path(), founding,
      [&](engine::Engine& engine) -> absl::StatusOr<backup::Revisions> {
        QUORATE_ASSIGN_OR_RETURN(const Copy copy, Replay(archive, route, engine, progress));
        QUORATE_RETURN_IF_ERROR(Detach(copy, engine));
        *origin.mutable_point() = copy.point;
        return revisions;
      }));
  QUORATE_RETURN_IF_ERROR(staging->Publish());
  return origin;
}

}  // namespace quorate::archive

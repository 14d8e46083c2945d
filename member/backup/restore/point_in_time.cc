#include "member/backup/restore/point_in_time.h"

#include "member/backup/archive/frames.h"
#include "member/backup/bucket/framed_object.h"

namespace quorate::restore {
namespace {

absl::StatusOr<archive::Archive> OpenArchive(const admin::v1::ArchiveSource& source,
                                             const BucketOpener& open_bucket,
                                             bucket::Options options) {
  archive::Archive archive;
  if (!source.encryption_key().empty()) {
    QUORATE_ASSIGN_OR_RETURN(archive.secret, bucket::CleanKey(source.encryption_key()));
  }
  options.location = source.location();
  QUORATE_ASSIGN_OR_RETURN(archive.bucket, open_bucket(std::move(options)));
  return archive;
}

archive::RestoreTarget TargetOf(const admin::v1::ArchiveSource& source) {
  archive::RestoreTarget target;
  if (source.has_revision()) target.revision = source.revision();
  if (source.has_time_ms()) target.time_ms = source.time_ms();
  return target;
}

}  // namespace

archive::TimelineSelector SelectorOf(const admin::v1::ArchiveSource& source) {
  return {source.timeline(), source.ancestry(), ClusterId{source.cluster_id()}};
}

absl::StatusOr<admin::v1::FindPointResponse> FindPoint(const admin::v1::ArchiveSource& source,
                                                       const BucketOpener& open_bucket,
                                                       bucket::Options options, WallTime now) {
  QUORATE_ASSIGN_OR_RETURN(const archive::Archive archive,
                           OpenArchive(source, open_bucket, std::move(options)));
  QUORATE_ASSIGN_OR_RETURN(
      const archive::RestorePlan restore_plan,
      archive::PlanRestore(*archive.bucket, SelectorOf(source), TargetOf(source), now));
  QUORATE_RETURN_IF_ERROR(archive::CheckStart(archive, restore_plan.path.snapshot));
  admin::v1::FindPointResponse response;
  response.set_timeline(restore_plan.timeline.name);
  return response;
}

absl::StatusOr<ArchivePoint> FindInArchive(const admin::v1::ArchiveSource& source,
                                           const archive::TimelineSelector& selector,
                                           const RestoreContext& context) {
  QUORATE_ASSIGN_OR_RETURN(
      archive::Archive archive,
      OpenArchive(source, context.connectors.open_bucket, {.stop = context.stop}));
  QUORATE_ASSIGN_OR_RETURN(archive::RestorePlan restore_plan,
                           archive::AwaitRestorePlan(*archive.bucket, selector, TargetOf(source),
                                                     context.clock, context.progress));
  return ArchivePoint{std::move(archive), std::move(restore_plan)};
}

}  // namespace quorate::restore

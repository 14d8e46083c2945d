// Finds the point in an archive that a request names: a revision, a time, or the newest point.
//
// A point-in-time restore has three steps. The operator first has the new member call FindPoint,
// while the old cluster still takes writes. Once the old cluster is read-only, the new member calls
// FindInArchive. Then survivor_or_archive.h replays the archive up to the point.
#pragma once

#include "member/backup/archive/reading/restore_plan.h"
#include "member/backup/restore/context.h"
#include "member/common/api/admin.pb.h"

namespace quorate::restore {

// An open archive, and the snapshot and changes in it that lead to the point.
struct ArchivePoint {
  archive::Archive archive;
  archive::RestorePlan restore_plan;
};

// Which cluster's history `source` asks for.
archive::TimelineSelector SelectorOf(const admin::v1::ArchiveSource& source);

// Serves Admin.FindPoint: checks that the point can be restored, and copies nothing. The bucket is
// opened with `options` and the location in `source`. The call blocks.
absl::StatusOr<admin::v1::FindPointResponse> FindPoint(const admin::v1::ArchiveSource& source,
                                                       const BucketOpener& open_bucket,
                                                       bucket::Options options, WallTime now);

// The call blocks. If the time is so recent that it is not yet in the archive, it waits for that.
absl::StatusOr<ArchivePoint> FindInArchive(const admin::v1::ArchiveSource& source,
                                           const archive::TimelineSelector& selector,
                                           const RestoreContext& context);

}  // namespace quorate::restore

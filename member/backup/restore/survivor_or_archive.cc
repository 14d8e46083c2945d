#include "member/backup/restore/survivor_or_archive.h"

#include <algorithm>
#include <optional>

#include "member/backup/archive/reading/replay.h"
#include "member/backup/restore/point_in_time.h"

namespace quorate::restore {
namespace {

bool IsMarkedCorrupt(const admin::v1::InspectResponse& survivor) {
  return std::ranges::count(survivor.corrupt(), survivor.member_id()) > 0;
}

// The archive holds only committed entries. So the archive is newer than a survivor whose log lacks
// the archive's last entry.
bool ArchiveIsNewer(const archive::RestorePlan& restore_plan,
                    const admin::v1::InspectResponse& survivor) {
  const archive::Point& end = *restore_plan.target.until;
  return restore_plan.timeline.cluster == ClusterId{survivor.cluster_id()} &&
         (end.index() > survivor.last_index() || end.term() > survivor.last_term());
}

void EndParentAt(const archive::Point& shipped, archive::RestoredData& copy) {
  if (copy.ancestors.empty() || !copy.ancestors.front().has_left_at()) return;
  archive::Ancestor& parent = copy.ancestors.front();
  *parent.mutable_end() = *parent.mutable_left_at() = shipped;
}

}  // namespace

absl::StatusOr<host::RestoreResult> CopySurvivorOrArchive(const admin::v1::RefoundRequest& request,
                                                          const RestoreContext& context,
                                                          engine::Engine& engine) {
  using admin::v1::Origin;
  std::optional<Survivor> survivor;
  if (request.has_survivor()) {
    QUORATE_ASSIGN_OR_RETURN(auto client,
                             context.connectors.dial_survivor(request.survivor(), context.stop));
    QUORATE_ASSIGN_OR_RETURN(survivor, Survivor::Open(request.survivor(), std::move(client)));
  }
  archive::TimelineSelector selector = SelectorOf(request.archive());
  if (survivor)
    selector.ancestry =
        archive::CombineAncestry(selector.ancestry, survivor->view().backup().ancestry());
  absl::StatusOr<ArchivePoint> found;
  if (request.has_archive()) found = FindInArchive(request.archive(), selector, context);
  Origin origin;
  archive::RestoredData copy;
  // A learner may have been fenced before it was sent anything.
  if (survivor && survivor->view().latest_config_index() == 0) {
    if (!request.has_archive()) {
      return absl::FailedPreconditionError(
          fmt::format("the survivor {} never received any data", survivor->view().name()));
    }
    survivor.reset();
  }
  if (survivor && !(found.ok() && (ArchiveIsNewer(found->restore_plan, survivor->view()) ||
                                   IsMarkedCorrupt(survivor->view())))) {
    origin.set_kind(Origin::SURVIVOR);
    origin.set_source(survivor->view().name());
    if (request.has_archive() && !found.ok()) {
      // A bucket that is reachable and holds nothing of this cluster holds nothing newer.
      if (request.require_archive() && !absl::IsNotFound(found.status())) {
        return absl::Status(found.status().code(),
                            fmt::format("the archive may be newer than the survivor {}: {}",
                                        survivor->view().name(), Message(found.status())));
      }
      origin.set_remark(fmt::format("the archive may be newer, but could not be compared: {}",
                                    Message(found.status())));
    }
    if (IsMarkedCorrupt(survivor->view())) {
      origin.set_remark("its data differed from the other members', and may be corrupt");
    }
    QUORATE_ASSIGN_OR_RETURN(copy, survivor->CopyTo(engine, context.progress));
    // The archive has a fork or an unknown writer. What follows the survivor's last shipped point
    // in the timeline may then be another cluster's.
    if (absl::IsFailedPrecondition(found.status())) {
      EndParentAt(survivor->view().backup().shipped(), copy);
    }
  } else {
    QUORATE_RETURN_IF_ERROR(found.status());
    origin.set_kind(Origin::ARCHIVE);
    origin.set_source(found->archive.bucket->Describe(found->restore_plan.timeline.name));
    QUORATE_ASSIGN_OR_RETURN(
        copy, archive::Replay(found->archive, found->restore_plan, engine, context.progress));
  }
  QUORATE_RETURN_IF_ERROR(archive::DetachFromOldCluster(copy, engine));
  const int64_t served = std::max({request.served_revision(), copy.point.revision(),
                                   found.ok() ? found->restore_plan.family_revision : 0});
  const etcd_snapshot::Revisions revisions = archive::BumpRevisions(served, context.clock.Wall());
  *origin.mutable_point() = copy.point;
  origin.set_first_revision(revisions.current);
  return host::RestoreResult{std::move(origin), revisions.compacted};
}

}  // namespace quorate::restore

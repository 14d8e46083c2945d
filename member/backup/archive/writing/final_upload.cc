#include "member/backup/archive/writing/final_upload.h"

#include "member/backup/archive/writing/timeline_check.h"

namespace quorate::archive {

absl::StatusOr<bool> UploadRemaining(const Archive& archive, const FrozenStore& frozen,
                                     std::optional<uint64_t> snapshot_ms) {
  const api::ArchiveMark& mark = frozen.mark;
  QUORATE_ASSIGN_OR_RETURN(
      TimelineCheck check,
      CheckTimeline(archive, frozen, mark.shipped().index(), /*opened=*/false));
  if (!check.conflict.empty()) return absl::FailedPreconditionError(check.conflict);
  if (!check.cursor) {
    if (!snapshot_ms) return false;
    const ObjectInfo snapshot =
        SnapshotObject(mark.timeline(), mark.head(), *snapshot_ms, /*first=*/true);
    QUORATE_RETURN_IF_ERROR(UploadSnapshot(archive, frozen, snapshot).status());
    return true;
  }
  while (check.cursor->index() < mark.head().index()) {
    QUORATE_ASSIGN_OR_RETURN(check.cursor, UploadChanges(archive, frozen, check.cursor->point));
  }
  return true;
}

}  // namespace quorate::archive

#include "member/backup/archive/tail.h"

#include "member/backup/archive/survey.h"

namespace quorate::archive {

absl::StatusOr<bool> ShipTail(const Archive& archive, const Moment& moment,
                              std::optional<uint64_t> snapshot_ms) {
  const api::ArchiveMark& mark = moment.mark;
  QUORATE_ASSIGN_OR_RETURN(Survey survey,
                           TakeSurvey(archive, moment, mark.shipped().index(), /*opened=*/false));
  if (!survey.intrusion.empty()) return absl::FailedPreconditionError(survey.intrusion);
  if (!survey.cursor) {
    if (!snapshot_ms) return false;
    const Item snapshot = SnapshotItem(mark.timeline(), mark.head(), *snapshot_ms, /*first=*/true);
    QUORATE_RETURN_IF_ERROR(UploadSnapshot(archive, moment, snapshot).status());
    return true;
  }
  while (survey.cursor->index() < mark.head().index()) {
    QUORATE_ASSIGN_OR_RETURN(survey.cursor, UploadChanges(archive, moment, survey.cursor->point));
  }
  return true;
}

}  // namespace quorate::archive

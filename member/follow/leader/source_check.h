// Whether a live source is the one that a standby may follow. No I/O.
#pragma once

#include <optional>

#include "member/common/api/follow.pb.h"
#include "member/common/base/ids.h"
#include "member/store/history.h"

namespace quorate::api {
class SourceChanges;
}

namespace quorate::follow {

// What a live source says of itself.
struct SourceInfo {
  uint64_t cluster = 0;
  store::Revision revision = 0;
  uint64_t log_index = 0;
  // `revision` was read before the index, and this one after it.
  store::Revision later_revision = 0;
  // Unset for an etcd.
  std::optional<admin::v1::FollowStatus> quorate;
};

// A standby as it was before its source was asked.
struct StandbyInfo {
  ClusterId cluster{};
  store::Revision revision = 0;
  // The highest index that the source's log is known to have reached.
  uint64_t source_index = 0;
  std::optional<int64_t> source_surplus;
};

// Whether the source has demoted the cluster `own`, and is not promoted yet.
bool IsBeingPromoted(const admin::v1::FollowStatus& source, ClusterId own);

// These fail with Aborted if the source has another history.
absl::Status CheckNotBehind(store::Revision source, store::Revision copied);
absl::Status CheckSource(const SourceInfo& source, const StandbyInfo& standby);

// `changes` begin with the last revision of `history`, as the source has it. Aborted if that
// differs.
absl::Status CheckOverlap(const api::SourceChanges& changes, const store::History& history);

// Keeps what CheckSource will compare with.
void RememberLog(const SourceInfo& source, admin::v1::FollowReport& report);

}  // namespace quorate::follow

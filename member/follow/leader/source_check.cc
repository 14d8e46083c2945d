#include "member/follow/leader/source_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/common/base/hash.h"
#include "member/store/following.h"

namespace quorate::follow {

bool IsBeingPromoted(const admin::v1::FollowStatus& source, ClusterId own) {
  return source.state().phase() != admin::v1::FollowState::PRIMARY &&
         ClusterId{source.state().source_id()} == own;
}

absl::Status CheckNotBehind(store::Revision source, store::Revision copied) {
  if (source >= copied) return absl::OkStatus();
  return store::OtherHistory(
      fmt::format("it is at revision {}, and this cluster already has {}", source, copied));
}

void RememberLog(const SourceInfo& source, admin::v1::FollowReport& report) {
  report.set_source_index(source.log_index);
  report.set_source_surplus(static_cast<int64_t>(source.log_index) - source.later_revision);
}

absl::Status CheckSource(const SourceInfo& source, const StandbyInfo& standby) {
  if (ClusterId{source.cluster} == standby.cluster) {
    return absl::FailedPreconditionError(
        "the source is this cluster itself; name the other cluster's endpoints");
  }
  QUORATE_RETURN_IF_ERROR(CheckNotBehind(source.revision, standby.revision));
  const int64_t surplus = static_cast<int64_t>(source.log_index) - source.revision;
  if (source.log_index < standby.source_index ||
      (!source.quorate && surplus < standby.source_surplus)) {
    return store::OtherHistory("its log has begun again, as after a restore");
  }
  if (!source.quorate) return absl::OkStatus();
  const admin::v1::Promotion& promotion = source.quorate->state().promotion();
  if (promotion.force() && standby.revision > promotion.last_copied() &&
      standby.revision < promotion.first_revision()) {
    return store::OtherHistory(
        fmt::format("it was promoted by force at revision {}, and this cluster has {}",
                    promotion.last_copied(), standby.revision));
  }
  return absl::OkStatus();
}

// Records are found by key, because a compaction by an old etcd drops some of the revision's
// deletes.
absl::Status CheckOverlap(const api::SourceChanges& changes, const store::History& history) {
  mvccpb::KeyValue record;
  for (const api::Effects::Record& sent : changes.records()) {
    const auto change =
        store::DecodeChange(std::string_view(sent.key()).substr(1), sent.value(), record);
    if (!change.ok() || change->revision > history.revision()) break;
    const store::KeyEntry own = history.index().Find(record.key());
    const auto times =
        std::ranges::count(own.changes, change->revision, &store::KeyChange::revision);
    // The index knows the content of a key's last change only.
    const bool same =
        times > 1 ||
        (times == 1 && (change->deleted ? !own.live() : own.checksum == Checksum(sent.value())));
    if (!same)
      return store::OtherHistory(
          fmt::format("its revision {} differs from this cluster's", change->revision));
  }
  return absl::OkStatus();
}

}  // namespace quorate::follow

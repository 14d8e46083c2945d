// An alarm stops writes until someone clears it, so the operator does once its cause has gone.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "operator/plan/hand_over.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// With less to spare, the next few writes would raise the alarm again.
constexpr int kMostPercentOfQuota = 90;

// The first voter whose store or disk is too full, or null.
const Member* FirstFull(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    const Report* report = ServingReport(observed, member.id);
    if (member.phase != MemberPhase::kVoter || report == nullptr) continue;
    if (report->disk_full) return &member;
    const int64_t most = report->quota_bytes / 100 * kMostPercentOfQuota;
    if (report->quota_bytes >= 0 && std::cmp_greater(report->used_bytes, most)) return &member;
  }
  return nullptr;
}

}  // namespace

// It would pass its data on to any member that joins.
std::optional<Step> UnseatCorruptLeader(const Observed& observed) {
  if (!IsCorrupt(observed, Leader(observed)->id)) return std::nullopt;
  return HandOver(observed);
}

std::optional<Step> ClearAlarms(const Observed& observed) {
  const Report& leader = *Leader(observed);
  for (const MemberId id : leader.corrupt) {
    if (!leader.configuration.removed.contains(id)) continue;
    return IfDue(observed, ClearAlarm{LeaderName(observed), Alarm::kCorrupt, id});
  }
  if (leader.no_space.empty() || FirstFull(observed) != nullptr) return std::nullopt;
  return IfDue(observed,
               ClearAlarm{LeaderName(observed), Alarm::kNoSpace, *leader.no_space.begin()});
}

std::optional<Step> StopOnCorruption(const Observed& observed) {
  if (!IsCorruptionUnresolved(observed)) return std::nullopt;
  return Wait{"Corrupt",
              "a CORRUPT alarm stops all writes and names no member, because no majority holds the "
              "same data. No member is added or moved. Compare `etcdctl endpoint hashkv`, remove "
              "each wrong member with `kubectl quorate replace`, and run `etcdctl alarm disarm`"};
}

std::optional<Step> AwaitSpace(const Observed& observed) {
  const Member* full = FirstFull(observed);
  if (Leader(observed)->no_space.empty() || full == nullptr) return std::nullopt;
  if (ServingReport(observed, full->id)->disk_full) {
    return Wait{"NoSpace",
                fmt::format("a NOSPACE alarm stops writes that add data. It is cleared once the "
                            "disk of {} has room: raise spec.storage.size, free what else uses "
                            "that disk, or delete keys and run `etcdctl compact`",
                            full->name)};
  }
  return Wait{
      "NoSpace",
      fmt::format("a NOSPACE alarm stops writes that add data. It is cleared once {} is "
                  "under {}% of its quota of {} bytes: raise spec.storage.size, or delete "
                  "keys and run `etcdctl compact`",
                  full->name, kMostPercentOfQuota, ServingReport(observed, full->id)->quota_bytes)};
}

}  // namespace quorate::plan

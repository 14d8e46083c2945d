#include "operator/plan/membership/alarms.h"

#include <fmt/core.h>

#include <utility>

#include "operator/plan/membership/leadership_transfer.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// With less free space, the next few writes would raise the alarm again.
constexpr int kMaxPercentOfQuota = 90;

// The first voter whose database or disk is too full, or null.
const Member* FirstFull(const WithState& cluster) {
  for (const Member& member : cluster.state().members) {
    const Report* report = ServingReport(cluster, member.id);
    if (member.phase != MemberPhase::kVoter || report == nullptr) continue;
    if (report->disk_full) return &member;
    const int64_t most = report->quota_bytes / 100 * kMaxPercentOfQuota;
    if (report->quota_bytes >= 0 && std::cmp_greater(report->used_bytes, most)) return &member;
  }
  return nullptr;
}

}  // namespace

// A corrupt leader would pass its data on to any member that joins.
std::optional<Step> MoveCorruptLeader(const WithLeader& cluster) {
  if (!IsCorrupt(cluster, cluster.leader().id)) return std::nullopt;
  return TransferLeadership(cluster);
}

std::optional<Step> ClearAlarms(const WithLeader& cluster) {
  const Report& leader = cluster.leader();
  for (const MemberId id : leader.corrupt) {
    if (!leader.configuration.removed.contains(id)) continue;
    return IfDue(cluster, ClearAlarm{cluster.leader_name(), AlarmType::kCorrupt, id});
  }
  if (leader.no_space.empty() || FirstFull(cluster) != nullptr) return std::nullopt;
  return IfDue(cluster,
               ClearAlarm{cluster.leader_name(), AlarmType::kNoSpace, *leader.no_space.begin()});
}

std::optional<Step> StopOnCorruption(const Idle& cluster) {
  if (!IsCorruptionUnresolved(cluster)) return std::nullopt;
  return Wait{"Corrupt",
              "a CORRUPT alarm stops all writes and names no member, because no majority holds the "
              "same data. No member is added or moved. Compare `etcdctl endpoint hashkv`, remove "
              "each wrong member with `kubectl quorate replace`, and run `etcdctl alarm disarm`"};
}

std::optional<Step> AwaitSpace(const Idle& cluster) {
  const Member* full = FirstFull(cluster);
  if (cluster.leader().no_space.empty() || full == nullptr) return std::nullopt;
  if (ServingReport(cluster, full->id)->disk_full) {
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
                  full->name, kMaxPercentOfQuota, ServingReport(cluster, full->id)->quota_bytes)};
}

}  // namespace quorate::plan

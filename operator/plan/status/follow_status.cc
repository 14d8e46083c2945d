#include "operator/plan/status/follow_status.h"

#include "operator/plan/following/role.h"

namespace quorate::plan {
namespace {

constexpr char kFollowing[] = "Following";

Wait RoleOfPrimary(const FollowReport& follow) {
  if (!follow.configured)
    return {"NotStarted", "the leader has not been restarted with spec.follow yet"};
  if (follow.source_unfenced) {
    return {"SourceUnfenced",
            "the old source can take writes that this cluster never sees; stop it"};
  }
  if (follow.has_standby) return {"Primary", "spec.follow names this cluster's standby"};
  if (!follow.error.empty()) return {"NotAStandby", follow.error};
  return {"Primary", "the cluster takes writes itself"};
}

Condition Following(const WithLeader& cluster) {
  const FollowReport& follow = cluster.leader().follow;
  const std::optional<Wait> why = follow.standby ? WhyNotFollowing(cluster) : RoleOfPrimary(follow);
  if (why) return {kFollowing, "False", why->reason, why->message};
  return {kFollowing, "True", "CaughtUp",
          cluster.spec().follow->storage ? "the standby has what the archive holds"
                                         : "the standby is caught up, and has the source's hash"};
}

}  // namespace

void ShowFollowing(const WithState& cluster, Status& status) {
  if (!cluster.spec().follow && !cluster.state().standby) return;
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (!with_leader) {
    status.conditions.push_back({kFollowing, "Unknown", "NoLeader", "there is no leader to ask"});
    return;
  }
  const FollowReport& follow = status.follow.emplace(with_leader->leader().follow);
  const Condition& following = status.conditions.emplace_back(Following(*with_leader));
  if (!follow.standby) return;
  if (status.phase == "Healthy") status.phase = "Standby";
  const bool heals = following.status == "True" || following.reason == "CopyingSource" ||
                     following.reason == "Proving";
  if (status.phase == "Changing" && !status.operation && !heals) status.phase = "Degraded";
}

}  // namespace quorate::plan

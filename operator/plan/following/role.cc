#include "operator/plan/following/role.h"

#include <fmt/format.h>

#include <utility>

namespace quorate::plan {
namespace {

constexpr std::chrono::seconds kMostLag(10);
// The archive of an idle primary gets only a heartbeat, every 30 s.
constexpr std::chrono::seconds kMostLagOfArchive(60);

// Without a leader, a member may be out of date, and the doubt is settled for the standby.
const FollowReport* NewerRole(const WithState& cluster) {
  const State& state = cluster.state();
  if (const std::optional<WithLeader> with_leader = IfLeader(cluster)) {
    const FollowReport& follow = with_leader->leader().follow;
    const bool differs =
        follow.generation != state.follow_generation || follow.standby != state.standby;
    return differs && follow.generation >= state.follow_generation ? &follow : nullptr;
  }
  for (const auto& [name, report] : cluster.reports()) {
    if (report.cluster_id == state.cluster_id &&
        std::pair(report.follow.generation, report.follow.standby) >
            std::pair(state.follow_generation, state.standby)) {
      return &report.follow;
    }
  }
  return nullptr;
}

}  // namespace

bool RecoversAsStandby(const WithState& cluster) {
  return cluster.state().standby && cluster.spec().follow;
}

std::optional<Wait> WhyNotFollowing(const WithLeader& cluster) {
  const FollowReport& follow = cluster.leader().follow;
  const std::optional<Follow>& wanted = cluster.spec().follow;
  if (!follow.diverged.empty()) return Wait{"Diverged", follow.diverged};
  if (!wanted) {
    return Wait{"NoSource",
                "the cluster is a standby, and takes no writes; name its primary in spec.follow"};
  }
  if (!follow.error.empty()) return Wait{"SourceFailing", follow.error};
  if (follow.copying) {
    return Wait{"CopyingSource",
                follow.progress.empty() ? "the copy is about to begin" : follow.progress};
  }
  const std::chrono::seconds limit = wanted->storage ? kMostLagOfArchive : kMostLag;
  if (follow.lag > limit) {
    return Wait{"Behind", fmt::format("the standby is over {} s behind its source; see "
                                      "status.follow.lagSeconds",
                                      limit.count())};
  }
  if (!wanted->storage && follow.proven_revision == 0) {
    return Wait{"Proving", "the standby is comparing its hash with the source's"};
  }
  if (cluster.leader().auth != cluster.spec().auth) {
    return Wait{"AuthDiffers",
                fmt::format("the source has auth {}; set spec.auth.enabled to {}",
                            cluster.leader().auth ? "on" : "off", cluster.leader().auth)};
  }
  return std::nullopt;
}

std::optional<Step> RecordRole(const WithState& cluster) {
  const FollowReport* follow = NewerRole(cluster);
  if (follow == nullptr) return std::nullopt;
  SaveState save{cluster.state()};
  save.state.follow_generation = follow->generation;
  if (std::exchange(save.state.standby, follow->standby) == follow->standby) return save;
  // The source's declared users may have no resources here.
  save.state.inherits_accounts = true;
  save.event = follow->standby ? Event{"Standby", "the cluster is a standby"}
                               : Event{"Primary", "the cluster takes writes itself"};
  return save;
}

std::optional<Step> AwaitFollowing(const Idle& cluster) {
  if (!cluster.leader().follow.standby) return std::nullopt;
  return WhyNotFollowing(cluster);
}

}  // namespace quorate::plan

#include "operator/plan/membership/leadership_transfer.h"

#include <fmt/core.h>

#include "operator/plan/membership/moves.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {

Step TransferLeadership(const WithLeader& cluster) {
  std::optional<Member> target;
  for (const Member& voter : VotersInDisruptionOrder(cluster)) {
    const bool fit = IsHealthy(cluster, voter.id) && !IsCorrupt(cluster, voter.id);
    if (!fit || voter.id == cluster.leader().id) continue;
    if (!target || WhyMove(cluster, *target)) target = voter;
  }
  if (target)
    return MoveLeader{cluster.leader_name(),
                      *FindConfigMember(cluster.configuration(), target->id)};
  return Wait{"NoSuccessor",
              fmt::format("no healthy voter can lead in place of {}", cluster.leader_name())};
}

}  // namespace quorate::plan

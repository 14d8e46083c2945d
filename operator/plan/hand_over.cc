#include "operator/plan/hand_over.h"

#include <fmt/core.h>

#include "operator/plan/moves.h"

namespace quorate::plan {

Step HandOver(const Observed& observed) {
  std::optional<Member> successor;
  for (const Member& voter : VotersInTurn(observed)) {
    const bool fit = IsHealthy(observed, voter.id) && !IsCorrupt(observed, voter.id);
    if (!fit || voter.id == Leader(observed)->id) continue;
    if (!successor || WhyMove(observed, *successor)) successor = voter;
  }
  if (successor)
    return MoveLeader{LeaderName(observed), *FindConfigMember(Current(observed), successor->id)};
  return Wait{"NoSuccessor",
              fmt::format("no healthy voter can lead in place of {}", LeaderName(observed))};
}

}  // namespace quorate::plan

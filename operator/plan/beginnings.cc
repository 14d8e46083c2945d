// Which operation comes next. These rules run only while none is under way.
#include <fmt/core.h>

#include "operator/model/wording.h"
#include "operator/plan/edits.h"
#include "operator/plan/loss.h"
#include "operator/plan/moves.h"
#include "operator/plan/rules.h"
#include "operator/plan/storage.h"

namespace quorate::plan {
namespace {

std::string Resizing(const Observed& observed) {
  return fmt::format("from {} to {}", CountVoters(Current(observed)),
                     CountedVoters(observed.cluster.spec.replicas));
}

// A restore is about to retire these members, so until then they are only repaired.
bool IsBeingRestored(const Observed& observed) { return observed.state->recovery.has_value(); }

Step BeginMoving(const Observed& observed, const Move& move) {
  return BeginOperation(
      observed,
      {.kind = OperationKind::kMoveMember, .reason = move.reason, .replaces = move.member});
}

}  // namespace

// The operator owns the membership, and a cluster has room for one learner only.
std::optional<Step> BeginLearnerRemoval(const Observed& observed) {
  const ConfigMember* learner = FindLearner(Current(observed));
  if (learner == nullptr) return std::nullopt;
  return BeginOperation(
      observed, {.kind = OperationKind::kRemoveLearner,
                 .reason = fmt::format("learner {} is not part of the spec", NameOf(*learner))});
}

std::optional<Step> BeginShrink(const Observed& observed) {
  if (CountVoters(Current(observed)) <= observed.cluster.spec.replicas) return std::nullopt;
  if (IsCorruptionUnresolved(observed) || IsBeingRestored(observed)) return std::nullopt;
  return BeginOperation(observed, {.kind = OperationKind::kShrink, .reason = Resizing(observed)});
}

std::optional<Step> BeginReplacement(const Observed& observed) {
  const std::optional<Loss> loss = NextToReplace(observed);
  if (!loss) return std::nullopt;
  return BeginOperation(
      observed,
      {.kind = OperationKind::kReplaceMember, .reason = loss->reason, .replaces = loss->member});
}

std::optional<Step> BeginGrowth(const Observed& observed) {
  if (CountVoters(Current(observed)) >= observed.cluster.spec.replicas) return std::nullopt;
  if (IsCorruptionUnresolved(observed) || IsBeingRestored(observed)) return std::nullopt;
  return BeginOperation(observed, {.kind = OperationKind::kGrow, .reason = Resizing(observed)});
}

std::optional<Step> BeginUrgentMove(const Observed& observed) {
  const std::optional<Move> move = NextUrgentMove(observed);
  if (!move || (IsBeingRestored(observed) && !NextRescue(observed))) return std::nullopt;
  return BeginMoving(observed, *move);
}

std::optional<Step> BeginMoveToNewVolume(const Observed& observed) {
  for (const Member& voter : VotersInTurn(observed)) {
    if (const auto why = WhyNewVolume(observed, voter))
      return BeginMoving(observed, {voter.id, *why});
  }
  return std::nullopt;
}

}  // namespace quorate::plan

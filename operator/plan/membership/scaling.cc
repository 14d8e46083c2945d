#include "operator/plan/membership/scaling.h"

#include <fmt/core.h>

#include "operator/model/wording.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/recovery/restore.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

std::string Resizing(const WithLeader& cluster) {
  return fmt::format("from {} to {}", CountVoters(cluster.configuration()),
                     CountedVoters(cluster.spec().replicas));
}

}  // namespace

// The operator owns the membership, and a cluster has room for one learner only.
std::optional<Step> BeginLearnerRemoval(const Idle& cluster) {
  const ConfigMember* learner = FindLearner(cluster.configuration());
  if (learner == nullptr) return std::nullopt;
  return BeginOperation(
      cluster, {.kind = OperationKind::kRemoveLearner,
                .reason = fmt::format("learner {} is not part of the spec", NameOf(*learner))});
}

std::optional<Step> BeginShrink(const Idle& cluster) {
  if (CountVoters(cluster.configuration()) <= cluster.spec().replicas) return std::nullopt;
  if (IsCorruptionUnresolved(cluster) || IsBeingRestored(cluster)) return std::nullopt;
  return BeginOperation(cluster, {.kind = OperationKind::kShrink, .reason = Resizing(cluster)});
}

std::optional<Step> BeginGrowth(const Idle& cluster) {
  if (CountVoters(cluster.configuration()) >= cluster.spec().replicas) return std::nullopt;
  if (IsCorruptionUnresolved(cluster) || IsBeingRestored(cluster)) return std::nullopt;
  return BeginOperation(cluster, {.kind = OperationKind::kGrow, .reason = Resizing(cluster)});
}

}  // namespace quorate::plan

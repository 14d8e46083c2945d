// The next membership change of the operation under way. It is chosen anew in every pass, so an
// intent that has gone stale is replaced and not sent.
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "operator/plan/edits.h"
#include "operator/plan/hand_over.h"
#include "operator/plan/loss.h"
#include "operator/plan/moves.h"
#include "operator/plan/redundancy.h"
#include "operator/plan/rules.h"
#include "operator/plan/storage.h"

namespace quorate::plan {
namespace {

Change MakeChange(const Observed& observed, Action action, ConfigMember subject) {
  const Configuration& current = Current(observed);
  if (action == Action::kPromote) subject.voter = true;
  std::vector<ConfigMember> intended = current.entries;
  std::erase_if(intended, [&](const ConfigMember& entry) { return entry.id == subject.id; });
  if (action != Action::kRemove) intended.push_back(subject);
  std::ranges::sort(intended, {}, &ConfigMember::id);
  return {.action = action,
          .subject = subject,
          .basis = current.index,
          .intended = intended,
          .request_id = fmt::format("{}-{}-{}-{}", Name(action), Hex(Raw(subject.id)),
                                    Raw(current.index), observed.state->operation->ineffective)};
}

// The intent is saved in one pass, and the change is sent in a later one. In between, the rules for
// objects raise the budget for a promotion, or take a leaving voter out of the Service.
Step Attempt(const Observed& observed, Action action, const ConfigMember& subject) {
  const Change change = MakeChange(observed, action, subject);
  if (observed.state->operation->pending == change) {
    const bool budget_too_low =
        observed.budget && observed.budget->min_available < MinAvailable(observed);
    if (action == Action::kPromote && budget_too_low)
      return SetDisruptionBudget{MinAvailable(observed)};
    return ChangeMembership{LeaderName(observed), change};
  }
  State state = *observed.state;
  state.operation->pending = change;
  state.operation->progressed_at = observed.now;
  if (action == Action::kAddLearner) FindMember(state, subject.id)->phase = MemberPhase::kJoining;
  return SaveState{state};
}

Step RemoveVoter(const Observed& observed, const ConfigMember& voter) {
  if (voter.id != Leader(observed)->id) return Attempt(observed, Action::kRemove, voter);
  return HandOver(observed);
}

std::optional<Step> HoldForRedundancy(const Observed& observed, bool with_joiners) {
  const std::optional<Risk> risk = RiskOfOperation(observed, with_joiners);
  if (!risk) return std::nullopt;
  std::string message = risk->message;
  for (const Member& joiner : Joiners(*observed.state)) {
    if (ReportFrom(observed, joiner.id) == nullptr)
      message += "; " + Ailment(observed, joiner.name);
  }
  return Wait{"WouldLowerRedundancy", message};
}

// A new member gets its data from the leader, which should not be the member that is to go.
std::optional<Step> UnseatReplacedLeader(const Observed& observed) {
  if (observed.state->operation->replaces != Leader(observed)->id) return std::nullopt;
  const Step step = HandOver(observed);
  return IsAct(step) ? IfDue(observed, step) : std::nullopt;
}

Wait AwaitStart(const Observed& observed, const Member& joiner) {
  Wait wait{"MemberStarting", Ailment(observed, joiner.name)};
  const Pod* pod = Find(observed.pods, joiner.name);
  if (pod != nullptr && pod->node.empty() &&
      !PlacesToAvoid(observed, joiner.id, /*by_zone=*/false).nodes.empty()) {
    wait.message +=
        "; it needs a node on which the cluster survives as many node and zone failures as now";
  }
  return wait;
}

bool IsReadyToVote(const Observed& observed, const ConfigMember& learner) {
  return ProgressOf(observed, learner.id).caught_up && Confirms(observed, learner.id);
}

bool IsUnfit(const Observed& observed, const ConfigMember& voter) {
  const Member* member = FindMember(*observed.state, voter.id);
  return member == nullptr || IsCorrupt(observed, voter.id) || StorageLoss(observed, *member);
}

// A voter whose claim is terminating serves until it is moved. It may be worth keeping for its
// place, as long as the smaller cluster has a quorum without any such voter.
bool MayStayUntilMoved(const Observed& observed, const ConfigMember& voter) {
  const int size = observed.cluster.spec.replicas;
  const auto unfit = [&](const ConfigMember& each) { return IsUnfit(observed, each); };
  return VolumeGoesWithPod(observed, voter.name) && IsHealthy(observed, voter.id) &&
         !IsCorrupt(observed, voter.id) &&
         std::ranges::count_if(Voters(Current(observed)), unfit) <= size - Quorum(size);
}

// Of two voters, the one with the greater rank is removed first.
auto RemovalRank(const Observed& observed, const ConfigMember& voter) {
  const auto zone_of = [&](const std::string& node_name) {
    const Node* node = Find(observed.nodes, node_name);
    return node != nullptr ? node->zone : "";
  };
  const std::string node = NodeOf(observed, voter.name);
  int on_its_node = 0;
  int in_its_zone = 0;
  for (const ConfigMember& other : Voters(Current(observed))) {
    const std::string other_node = NodeOf(observed, other.name);
    if (other_node == node) ++on_its_node;
    if (zone_of(other_node) == zone_of(node)) ++in_its_zone;
  }
  const bool unfit = IsUnfit(observed, voter);
  const bool doomed = unfit || WhyMove(observed, *FindMember(*observed.state, voter.id));
  return std::tuple(!ProgressOf(observed, voter.id).active,
                    unfit && !MayStayUntilMoved(observed, voter),
                    ToleranceWithout(observed, voter.id), unfit, doomed,
                    !IsHealthy(observed, voter.id), voter.id != Leader(observed)->id, on_its_node,
                    in_its_zone, MemberNumber(observed.cluster, voter.name));
}

}  // namespace

// Adding a learner ends with this call, but the operator may have died in between.
std::optional<Step> JoinLearner(const Observed& observed) {
  const ConfigMember* learner = FindLearner(Current(observed));
  if (learner == nullptr || !IsJoiner(*observed.state, learner->id)) return std::nullopt;
  const Report* report = ReportFrom(observed, learner->id);
  const bool waiting = report != nullptr && report->state == MemberState::kBlank &&
                       report->incarnation == learner->incarnation;
  if (!waiting) return std::nullopt;
  return IfDue(observed, Join{*learner});
}

std::optional<Step> RemoveUnwantedLearner(const Observed& observed) {
  const ConfigMember* learner = FindLearner(Current(observed));
  if (!observed.state->operation || learner == nullptr) return std::nullopt;
  if (IsJoiner(*observed.state, learner->id)) return std::nullopt;
  return Attempt(observed, Action::kRemove, *learner);
}

// A member that is down goes once its replacement has caught up, and before that one is promoted:
// a fourth voter would raise the quorum to three while only three are up. A healthy member stays
// until its replacement votes. A corrupt one goes as soon as the others can do without it, because
// its alarm stops all writes.
std::optional<Step> RemoveReplacedMember(const Observed& observed) {
  const std::optional<Operation>& operation = observed.state->operation;
  const Configuration& current = Current(observed);
  const ConfigMember* replaced =
      operation ? FindConfigMember(current, operation->replaces) : nullptr;
  if (replaced == nullptr) return std::nullopt;
  if (operation->kind == OperationKind::kShrink) return RemoveVoter(observed, *replaced);
  if (IsCorrupt(observed, replaced->id) && observed.cluster.spec.replace_members &&
      OthersHoldAQuorum(observed, replaced->id)) {
    return RemoveVoter(observed, *replaced);
  }

  const ConfigMember* learner = FindLearner(current);
  const bool relieved = learner != nullptr && IsReadyToVote(observed, *learner);
  const bool in_the_way = !ProgressOf(observed, replaced->id).active ||
                          DiskLoss(observed, *replaced) || CountVoters(current) >= kMostVoters;
  const bool surplus = StayingVoters(observed, *operation) >= observed.cluster.spec.replicas;
  // If the cluster grows as well, another newcomer may need its node.
  const bool succeeded = HeirVotes(*observed.state) && OthersHoldAQuorum(observed, replaced->id);
  const bool makes_way = relieved && in_the_way;
  if (!surplus && !succeeded && !makes_way) return std::nullopt;
  std::optional<Step> hold = HoldForRedundancy(observed, /*with_joiners=*/makes_way);
  if (!hold) return RemoveVoter(observed, *replaced);
  // The votes of further newcomers may make up for it.
  return surplus || makes_way ? hold : std::nullopt;
}

std::optional<Step> PromoteLearner(const Observed& observed) {
  const ConfigMember* learner = FindLearner(Current(observed));
  if (!observed.state->operation || learner == nullptr) return std::nullopt;
  if (IsReadyToVote(observed, *learner)) {
    if (std::optional<Step> hold = HoldForRedundancy(observed, /*with_joiners=*/true)) return hold;
    return Attempt(observed, Action::kPromote, *learner);
  }
  return Wait{"LearnerCatchingUp", IsHealthy(observed, learner->id)
                                       ? fmt::format("learner {} is catching up", learner->name)
                                       : Ailment(observed, learner->name)};
}

// Only a member that is running joins, so one that cannot start changes nothing.
std::optional<Step> AddLearner(const Observed& observed) {
  const std::vector<Member> joiners = Joiners(*observed.state);
  if (!observed.state->operation || joiners.empty()) return std::nullopt;
  for (const Member& joiner : joiners) {
    if (!AwaitsAdmission(observed, joiner)) continue;
    if (std::optional<Step> hold = HoldForRedundancy(observed, /*with_joiners=*/true)) return hold;
    if (std::optional<Step> hand_over = UnseatReplacedLeader(observed)) return hand_over;
    const Report* report = ReportFrom(observed, joiner.id);
    const ConfigMember entry{joiner.id, joiner.name, /*voter=*/false, report->incarnation};
    return Attempt(observed, Action::kAddLearner, entry);
  }
  return AwaitStart(observed, joiners.front());
}

// An unhealthy voter goes first. Then those that stay are to survive the most failures, and where
// that leaves a choice, the leader goes last.
std::optional<Step> RemoveSurplusVoter(const Observed& observed) {
  const std::optional<Operation>& operation = observed.state->operation;
  if (!operation || operation->kind != OperationKind::kShrink) return std::nullopt;
  if (IsCorruptionUnresolved(observed)) return std::nullopt;
  const std::vector<ConfigMember> voters = Voters(Current(observed));
  if (std::ssize(voters) <= observed.cluster.spec.replicas) return std::nullopt;
  const auto rank = [&](const ConfigMember& voter) { return RemovalRank(observed, voter); };
  return RemoveVoter(observed, std::ranges::max(voters, {}, rank));
}

}  // namespace quorate::plan

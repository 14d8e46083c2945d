#include "operator/plan/membership/conf_changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "operator/plan/busy_state.h"
#include "operator/plan/membership/leadership_transfer.h"
#include "operator/plan/membership/moves.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/queries/agreement.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/redundancy.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

MembershipChange MakeChange(const Busy& cluster, Action action, ConfigMember subject) {
  const Configuration& current = cluster.configuration();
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
                                    Raw(current.index), cluster.operation().ineffective)};
}

// The intent is saved in one pass, and the change is sent in a later pass. In between, the rules
// for objects raise the PDB for a promotion, or take a leaving voter out of the Service.
Step Attempt(const Busy& cluster, Action action, const ConfigMember& subject) {
  const MembershipChange change = MakeChange(cluster, action, subject);
  if (cluster.operation().pending == change) {
    const bool budget_too_low = cluster.observed().budget &&
                                cluster.observed().budget->min_available < MinAvailable(cluster);
    if (action == Action::kPromote && budget_too_low)
      return SetDisruptionBudget{MinAvailable(cluster)};
    return ChangeMembership{cluster.leader_name(), change};
  }
  BusyState state(cluster);
  state.operation().pending = change;
  state.operation().progressed_at = cluster.now();
  if (action == Action::kAddLearner) FindMember(state, subject.id)->phase = MemberPhase::kJoining;
  return SaveState{state};
}

Step RemoveVoter(const Busy& cluster, const ConfigMember& voter) {
  if (voter.id != cluster.leader().id) return Attempt(cluster, Action::kRemove, voter);
  return TransferLeadership(cluster);
}

std::optional<Step> HoldForRedundancy(const Busy& cluster, bool with_new_members) {
  const std::optional<Risk> risk = RiskOfOperation(cluster, with_new_members);
  if (!risk) return std::nullopt;
  std::string message = risk->message;
  for (const Member& new_member : NewMembers(cluster.state())) {
    if (ReportFrom(cluster, new_member.id) == nullptr) {
      message += "; " + UnhealthyReason(cluster, new_member.name);
    }
  }
  return Wait{"WouldLowerRedundancy", message};
}

// A new member gets its data from the leader, which should not be the member that is to go.
std::optional<Step> MoveReplacedLeader(const Busy& cluster) {
  if (cluster.operation().replaces != cluster.leader().id) return std::nullopt;
  const Step step = TransferLeadership(cluster);
  return IsAct(step) ? IfDue(cluster, step) : std::nullopt;
}

Wait AwaitStart(const WithState& cluster, const Member& new_member) {
  Wait wait{"MemberStarting", UnhealthyReason(cluster, new_member.name)};
  const Pod* pod = Find(cluster.pods(), new_member.name);
  if (pod != nullptr && pod->node.empty() &&
      !PlacesToAvoid(cluster, new_member.id, /*by_zone=*/false).nodes.empty()) {
    wait.message +=
        "; it needs a node on which the cluster survives as many node and zone failures as now";
  }
  return wait;
}

bool IsReadyToVote(const WithLeader& cluster, const ConfigMember& learner) {
  return ProgressOf(cluster, learner.id).caught_up && Confirms(cluster, learner.id);
}

bool IsUnfit(const WithLeader& cluster, const ConfigMember& voter) {
  const Member* member = FindMember(cluster.state(), voter.id);
  return member == nullptr || IsCorrupt(cluster, voter.id) || StorageLoss(cluster, *member);
}

// A voter whose PVC is terminating serves until it is moved. It may be worth keeping for its node
// or zone, as long as the smaller cluster has a quorum without any such voter.
bool MayStayUntilMoved(const WithLeader& cluster, const ConfigMember& voter) {
  const int size = cluster.spec().replicas;
  const auto unfit = [&](const ConfigMember& each) { return IsUnfit(cluster, each); };
  return VolumeGoesWithPod(cluster, voter.name) && IsHealthy(cluster, voter.id) &&
         !IsCorrupt(cluster, voter.id) &&
         std::ranges::count_if(Voters(cluster.configuration()), unfit) <= size - Quorum(size);
}

// Of two voters, the one with the greater rank is removed first.
auto RemovalRank(const WithLeader& cluster, const ConfigMember& voter) {
  const auto zone_of = [&](const std::string& node_name) {
    const Node* node = Find(cluster.nodes(), node_name);
    return node != nullptr ? node->zone : "";
  };
  const std::string node = NodeOf(cluster, voter.name);
  int on_its_node = 0;
  int in_its_zone = 0;
  for (const ConfigMember& other : Voters(cluster.configuration())) {
    const std::string other_node = NodeOf(cluster, other.name);
    if (other_node == node) ++on_its_node;
    if (zone_of(other_node) == zone_of(node)) ++in_its_zone;
  }
  const bool unfit = IsUnfit(cluster, voter);
  const bool leaving = unfit || WhyMove(cluster, *FindMember(cluster.state(), voter.id));
  return std::tuple(!ProgressOf(cluster, voter.id).active,
                    unfit && !MayStayUntilMoved(cluster, voter),
                    ToleranceWithout(cluster, voter.id), unfit, leaving,
                    !IsHealthy(cluster, voter.id), voter.id != cluster.leader().id, on_its_node,
                    in_its_zone, MemberNumber(cluster.resource(), voter.name));
}

}  // namespace

// The step that adds a learner ends with a Join call, but the operator may have died before it.
std::optional<Step> JoinLearner(const WithLeader& cluster) {
  const ConfigMember* learner = FindLearner(cluster.configuration());
  if (learner == nullptr || !IsNewMember(cluster.state(), learner->id)) return std::nullopt;
  const Report* report = ReportFrom(cluster, learner->id);
  const bool waiting = report != nullptr && report->state == MemberState::kBlank &&
                       report->incarnation == learner->incarnation;
  if (!waiting) return std::nullopt;
  return IfDue(cluster, Join{*learner});
}

std::optional<Step> RemoveUnwantedLearner(const Busy& cluster) {
  const ConfigMember* learner = FindLearner(cluster.configuration());
  if (learner == nullptr) return std::nullopt;
  if (IsNewMember(cluster.state(), learner->id)) return std::nullopt;
  return Attempt(cluster, Action::kRemove, *learner);
}

// A member that is down is removed once its replacement has caught up, and before the promotion: a
// fourth voter would raise the quorum to three while only three are up. A healthy member stays
// until its replacement votes. A corrupt member is removed as soon as the others can do without it,
// because its alarm stops all writes.
std::optional<Step> RemoveReplacedMember(const Busy& cluster) {
  const Operation& operation = cluster.operation();
  const Configuration& current = cluster.configuration();
  const ConfigMember* replaced = FindConfigMember(current, operation.replaces);
  if (replaced == nullptr) return std::nullopt;
  if (operation.kind == OperationKind::kShrink) return RemoveVoter(cluster, *replaced);
  if (IsCorrupt(cluster, replaced->id) && cluster.spec().replace_members &&
      OthersHoldAQuorum(cluster, replaced->id)) {
    return RemoveVoter(cluster, *replaced);
  }

  const ConfigMember* learner = FindLearner(current);
  const bool replacement_ready = learner != nullptr && IsReadyToVote(cluster, *learner);
  const bool in_the_way = !ProgressOf(cluster, replaced->id).active ||
                          DiskLoss(cluster, *replaced) || CountVoters(current) >= kMaxVoters;
  const bool surplus = StayingVoters(cluster, operation) >= cluster.spec().replicas;
  // If the cluster grows as well, another new member may need the replaced member's node.
  const bool succeeded =
      ReplacementVotes(cluster.state(), operation) && OthersHoldAQuorum(cluster, replaced->id);
  const bool makes_way = replacement_ready && in_the_way;
  if (!surplus && !succeeded && !makes_way) return std::nullopt;
  std::optional<Step> hold = HoldForRedundancy(cluster, /*with_new_members=*/makes_way);
  if (!hold) return RemoveVoter(cluster, *replaced);
  // The votes of further new members may restore the tolerance.
  return surplus || makes_way ? hold : std::nullopt;
}

std::optional<Step> PromoteLearner(const Busy& cluster) {
  const ConfigMember* learner = FindLearner(cluster.configuration());
  if (learner == nullptr) return std::nullopt;
  if (IsReadyToVote(cluster, *learner)) {
    if (std::optional<Step> hold = HoldForRedundancy(cluster, /*with_new_members=*/true)) {
      return hold;
    }
    return Attempt(cluster, Action::kPromote, *learner);
  }
  return Wait{"LearnerCatchingUp", IsHealthy(cluster, learner->id)
                                       ? fmt::format("learner {} is catching up", learner->name)
                                       : UnhealthyReason(cluster, learner->name)};
}

// A member is added only once it runs, so a member that cannot start changes nothing.
std::optional<Step> AddLearner(const Busy& cluster) {
  const std::vector<Member> new_members = NewMembers(cluster.state());
  if (new_members.empty()) return std::nullopt;
  for (const Member& new_member : new_members) {
    if (!AwaitsAdmission(cluster, new_member)) continue;
    if (std::optional<Step> hold = HoldForRedundancy(cluster, /*with_new_members=*/true)) {
      return hold;
    }
    if (std::optional<Step> transfer = MoveReplacedLeader(cluster)) return transfer;
    const Report* report = ReportFrom(cluster, new_member.id);
    const ConfigMember entry{new_member.id, new_member.name, /*voter=*/false, report->incarnation};
    return Attempt(cluster, Action::kAddLearner, entry);
  }
  return AwaitStart(cluster, new_members.front());
}

// An unhealthy voter is removed first. Otherwise the remaining voters should survive the most
// failures, and if that leaves a choice, the leader is removed last.
std::optional<Step> RemoveSurplusVoter(const Busy& cluster) {
  const Operation& operation = cluster.operation();
  if (operation.kind != OperationKind::kShrink) return std::nullopt;
  if (IsCorruptionUnresolved(cluster)) return std::nullopt;
  const std::vector<ConfigMember> voters = Voters(cluster.configuration());
  if (std::ssize(voters) <= cluster.spec().replicas) return std::nullopt;
  const auto rank = [&](const ConfigMember& voter) { return RemovalRank(cluster, voter); };
  return RemoveVoter(cluster, std::ranges::max(voters, {}, rank));
}

}  // namespace quorate::plan

// Restarts voters one at a time. Each is named in the state, leaves the Service and the PDB,
// transfers leadership, is stopped, and must take clients again before the next is named.
#include "operator/plan/membership/rolling_restart.h"

#include <fmt/core.h>

#include "operator/plan/busy_state.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/membership/leadership_transfer.h"
#include "operator/plan/membership/moves.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/objects/storage.h"
#include "operator/plan/queries/agreement.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/health.h"
#include "operator/plan/queries/redundancy.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// Time for the nodes to stop sending new connections to a pod that has left the Service. A client
// whose connection is refused backs off for far longer than the restart would have delayed it.
constexpr std::chrono::seconds kTimeToLeaveService(1);
// A member that takes longer to return no longer blocks other work.
constexpr std::chrono::seconds kTimeToReturn(30);

bool AreRestartsHalted(const Operation& operation, Time now) {
  return now - operation.progressed_at > kTimeToReturn;
}

std::optional<std::string> WhyRestart(const WithState& cluster, const Member& member) {
  const Pod* pod = Find(cluster.pods(), member.name);
  if (pod == nullptr || pod->terminating) return std::nullopt;
  const RequestRecord* asked = RunningRequest(cluster.state(), RequestType::kRestart);
  if (asked != nullptr && pod->restart_request != asked->request.uid) return AskedFor(*asked);
  if (pod->outdated) return "the spec of the pods has changed";
  if (HasOldQuota(cluster, member)) return "the volumes have a new size, which changes the quota";
  return std::nullopt;
}

std::optional<Member> NextToRestart(const WithLeader& cluster) {
  for (const Member& voter : VotersInDisruptionOrder(cluster)) {
    if (WhyRestart(cluster, voter)) return voter;
  }
  return std::nullopt;
}

std::optional<Wait> AwaitNodeForNewPod(const WithState& cluster, const Member& member) {
  const Rescheduling outcome = PredictRescheduling(cluster, member);
  if (outcome == Rescheduling::kKeepsTolerance) return std::nullopt;
  const std::string node = NodeOf(cluster, member.name);
  const std::string& drain = cluster.nodes().at(node).drain;
  // A webhook may allow the pod on more nodes than its spec does, so let the scheduler try.
  if (outcome == Rescheduling::kNoNode && drain.empty()) return std::nullopt;
  return Wait{
      "NoSpareNode",
      fmt::format("{} is not restarted, since its node {} {}, and {}; add a node, or let the pod "
                  "return to its node",
                  member.name, node, drain.empty() ? "would not take its new pod" : drain,
                  outcome == Rescheduling::kNoNode
                      ? "no other node can take it"
                      : "on any other node it would make the cluster survive fewer failures")};
}

std::optional<Wait> WhyNotStop(const WithLeader& cluster, const Member& member) {
  // A process that waits for its disk cannot exit, and would then look like a restart in progress.
  if (HasStalledDisk(cluster, member.name)) {
    return Wait{"MemberUnhealthy",
                UnhealthyReason(cluster, member.name) + "; it is not restarted meanwhile"};
  }
  if (VolumeGoesWithPod(cluster, member.name)) {
    return Wait{"ClaimTerminating",
                member.name + " is not restarted, since its PVC is terminating"};
  }
  if (!ProgressOf(cluster, member.id).active) return std::nullopt;
  for (const ConfigMember& other : Voters(cluster.configuration())) {
    if (other.id == member.id || TakesClients(cluster, other)) continue;
    return Wait{"MemberUnhealthy", fmt::format("{} is not restarted while {}", member.name,
                                               WhyNoClients(cluster, other))};
  }
  if (const std::optional<std::string> drain = DrainUnderLocalVolume(cluster, member)) {
    return Wait{"NodeDraining", fmt::format("{} is not restarted, since it could not return: {}",
                                            member.name, *drain)};
  }
  return AwaitNodeForNewPod(cluster, member);
}

// Records which member is being restarted. Null records that none is.
BusyState NameForRestart(const Busy& cluster, const Member* member) {
  BusyState state(cluster);
  state.operation().restarts = member != nullptr ? member->id : MemberId{};
  state.operation().old_pod = member != nullptr ? cluster.pods().at(member->name).uid : "";
  state.operation().progressed_at = cluster.now();
  return state;
}

Step StopForRestart(const Busy& cluster, const Member& member) {
  if (!WhyRestart(cluster, member) || WhyNotStop(cluster, member)) {
    return SaveState{NameForRestart(cluster, nullptr)};
  }
  if (CountVoters(cluster.configuration()) > 1) {
    if (member.id == cluster.leader().id) return TransferLeadership(cluster);
    if (cluster.now() - cluster.operation().progressed_at <= kTimeToLeaveService) {
      return Wait{"Restarting", member.name + " is leaving the Service"};
    }
  }
  return Delete{ObjectKind::kPod, member.name, cluster.pods().at(member.name).uid};
}

Step RecordRestart(const Busy& cluster, const Member& member) {
  BusyState state = NameForRestart(cluster, nullptr);
  AddStep(state.operation(), {.action = Action::kRestart,
                              .member = member.name,
                              .index = cluster.configuration().index,
                              .confirmed_by = Confirming(cluster)});
  return SaveState{state, Event{"Restarted", member.name + " was restarted, and serves again"}};
}

Step AwaitReturn(const Busy& cluster, const Member& member, const ConfigMember& entry) {
  if (TakesClients(cluster, entry) && Confirms(cluster, entry.id)) {
    return RecordRestart(cluster, member);
  }
  if (WhyRestart(cluster, member)) return SaveState{NameForRestart(cluster, &member)};
  return Wait{"Restarting",
              fmt::format("{}. No other member is restarted until it serves again; if the spec is "
                          "at fault, correct it",
                          WhyNoClients(cluster, entry))};
}

std::optional<Step> NextRestartStep(const Busy& cluster) {
  const MemberId named = cluster.operation().restarts;
  const Member* member = FindMember(cluster.state(), named);
  const ConfigMember* entry = FindConfigMember(cluster.configuration(), named);
  if (member != nullptr && entry != nullptr) {
    return IsAboutToRestart(cluster, *member) ? StopForRestart(cluster, *member)
                                              : AwaitReturn(cluster, *member, *entry);
  }
  const std::optional<Member> next = NextToRestart(cluster);
  if (!next) return std::nullopt;
  if (const std::optional<Wait> wait = WhyNotStop(cluster, *next)) return *wait;
  return SaveState{NameForRestart(cluster, &*next)};
}

}  // namespace

bool IsAboutToRestart(const WithState& cluster, const Member& member) {
  const std::optional<Operation>& operation = cluster.state().operation;
  const Pod* pod = Find(cluster.pods(), member.name);
  return operation && operation->restarts == member.id && pod != nullptr && !pod->terminating &&
         pod->uid == operation->old_pod;
}

bool IsAwayBriefly(const WithState& cluster, MemberId id) {
  const std::optional<Operation>& operation = cluster.state().operation;
  return operation && operation->restarts == id && !AreRestartsHalted(*operation, cluster.now());
}

bool CanRestartAtOnce(const WithState& cluster, const Member& member) {
  const Pod& pod = cluster.pods().at(member.name);
  if (!pod.outdated && !HasOldQuota(cluster, member)) return false;
  // On an unreachable node, the pod may be serving whatever Kubernetes says about it.
  if (pod.ready || IsNodeDown(cluster, member.name)) return false;
  if (ServingReport(cluster, member.id) != nullptr || HasStalledDisk(cluster, member.name)) {
    return false;
  }
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  return !with_leader || !ProgressOf(*with_leader, member.id).active;
}

std::optional<std::string> WhyInterruptRestarts(const Busy& cluster) {
  if (const std::optional<Loss> loss = NextToReplace(cluster)) {
    return "a repair goes first: " + loss->reason;
  }
  const Member* named = FindMember(cluster.state(), cluster.operation().restarts);
  const bool halted = AreRestartsHalted(cluster.operation(), cluster.now());
  if (named != nullptr && !IsAboutToRestart(cluster, *named) && !halted) return std::nullopt;

  const bool resized = CountVoters(cluster.configuration()) != cluster.spec().replicas;
  if (resized && !IsCorruptionUnresolved(cluster)) return "scaling goes first";
  if (const std::optional<Move> move = NextUrgentMove(cluster)) {
    return "a move goes first: " + move->reason;
  }
  if (halted && NextRequest(cluster) != nullptr) return "a QuorateOperation goes first";
  return std::nullopt;
}

std::optional<Step> BeginRestarts(const Idle& cluster) {
  const std::optional<Member> first = NextToRestart(cluster);
  if (!first) return std::nullopt;
  return BeginOperation(cluster,
                        {.kind = OperationKind::kRestart, .reason = *WhyRestart(cluster, *first)});
}

std::optional<Step> RestartMember(const Busy& cluster) {
  const Operation& operation = cluster.operation();
  if (operation.kind != OperationKind::kRestart) return std::nullopt;
  if (!operation.cancel_reason.empty()) return std::nullopt;
  std::optional<Step> step = NextRestartStep(cluster);
  // Fail a stuck Restart request. Users cannot cancel it, and it would block all later requests.
  const Wait* wait = step ? std::get_if<Wait>(&*step) : nullptr;
  if (wait != nullptr && IsOperationStuck(cluster) &&
      RunningRequest(cluster.state(), RequestType::kRestart)) {
    return EndRequest(cluster, cluster.state(), Outcome::kFailed, wait->message);
  }
  return step;
}

std::optional<Step> RestartOnRequest(const Idle& cluster) {
  if (RunningRequest(cluster.state(), RequestType::kRestart) == nullptr) return std::nullopt;
  if (std::optional<Step> step = BeginRestarts(cluster)) return step;
  return EndRequest(cluster, cluster.state(), Outcome::kSucceeded, "every member was restarted");
}

}  // namespace quorate::plan

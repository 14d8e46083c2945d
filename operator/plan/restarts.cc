// Restarts voters one at a time. Each is named in the state, leaves the Service and the budget,
// hands leadership over, is stopped, and must take clients again before the next is named.
#include "operator/plan/restarts.h"

#include <fmt/core.h>

#include "operator/plan/edits.h"
#include "operator/plan/hand_over.h"
#include "operator/plan/health.h"
#include "operator/plan/loss.h"
#include "operator/plan/moves.h"
#include "operator/plan/redundancy.h"
#include "operator/plan/requests.h"
#include "operator/plan/rules.h"
#include "operator/plan/storage.h"

namespace quorate::plan {
namespace {

// For the nodes to stop sending new connections to a pod that has left the Service. A client whose
// connection is refused backs off for far longer than the restart would have held it up.
constexpr std::chrono::seconds kTimeToLeaveService(1);
// A member that takes longer to return no longer holds up other work.
constexpr std::chrono::seconds kTimeToReturn(30);

bool AreRestartsHalted(const Observed& observed) {
  return observed.now - observed.state->operation->progressed_at > kTimeToReturn;
}

std::optional<std::string> WhyRestart(const Observed& observed, const Member& member) {
  const Pod* pod = Find(observed.pods, member.name);
  if (pod == nullptr || pod->terminating) return std::nullopt;
  const TakenRequest* asked = Running(*observed.state, RequestType::kRestart);
  if (asked != nullptr && pod->restart_request != asked->request.uid) return AskedFor(*asked);
  if (pod->outdated) return "the spec of the pods has changed";
  if (HasOldQuota(observed, member)) return "the volumes have a new size, and so a new quota";
  return std::nullopt;
}

std::optional<Member> NextToRestart(const Observed& observed) {
  for (const Member& voter : VotersInTurn(observed)) {
    if (WhyRestart(observed, voter)) return voter;
  }
  return std::nullopt;
}

std::optional<Wait> AwaitNodeForNewPod(const Observed& observed, const Member& member) {
  const Prospect prospect = ProspectOfNewPod(observed, member);
  if (prospect == Prospect::kKeepsTolerance) return std::nullopt;
  const std::string node = NodeOf(observed, member.name);
  const std::string& drain = observed.nodes.at(node).drain;
  // A webhook may open nodes to the pod that its spec does not, so only the scheduler can tell.
  if (prospect == Prospect::kNoNode && drain.empty()) return std::nullopt;
  return Wait{
      "NoSpareNode",
      fmt::format("{} is not restarted, since its node {} {}, and {}; add a node, or let "
                  "the pod return to that one",
                  member.name, node, drain.empty() ? "would not take its new pod" : drain,
                  prospect == Prospect::kNoNode
                      ? "no other node can take it"
                      : "on any other node it would make the cluster survive fewer failures")};
}

std::optional<Wait> WhyNotStop(const Observed& observed, const Member& member) {
  // A process that waits for its disk cannot end, and would then pass for a restart under way.
  if (HasStalledDisk(observed, member.name)) {
    return Wait{"MemberUnhealthy",
                Ailment(observed, member.name) + "; it is not restarted meanwhile"};
  }
  if (VolumeGoesWithPod(observed, member.name)) {
    return Wait{"ClaimTerminating",
                member.name + " is not restarted, since its claim is terminating"};
  }
  if (!ProgressOf(observed, member.id).active) return std::nullopt;
  for (const ConfigMember& other : Voters(Current(observed))) {
    if (other.id == member.id || TakesClients(observed, other)) continue;
    return Wait{"MemberUnhealthy", fmt::format("{} is not restarted while {}", member.name,
                                               WhyNoClients(observed, other))};
  }
  if (const std::optional<std::string> drain = DrainUnderLocalVolume(observed, member)) {
    return Wait{"NodeDraining", fmt::format("{} is not restarted, since it could not return: {}",
                                            member.name, *drain)};
  }
  return AwaitNodeForNewPod(observed, member);
}

// With no member, it names none.
State NameForRestart(const Observed& observed, const Member* member) {
  State state = *observed.state;
  state.operation->restarts = member != nullptr ? member->id : MemberId{};
  state.operation->old_pod = member != nullptr ? observed.pods.at(member->name).uid : "";
  state.operation->progressed_at = observed.now;
  return state;
}

Step StopForRestart(const Observed& observed, const Member& member) {
  if (!WhyRestart(observed, member) || WhyNotStop(observed, member)) {
    return SaveState{NameForRestart(observed, nullptr)};
  }
  if (CountVoters(Current(observed)) > 1) {
    if (member.id == Leader(observed)->id) return HandOver(observed);
    if (observed.now - observed.state->operation->progressed_at <= kTimeToLeaveService) {
      return Wait{"Restarting", member.name + " is leaving the Service"};
    }
  }
  return Delete{ObjectKind::kPod, member.name, observed.pods.at(member.name).uid};
}

Step RecordRestart(const Observed& observed, const Member& member) {
  State state = NameForRestart(observed, nullptr);
  AddStep(*state.operation, {.action = Action::kRestart,
                             .member = member.name,
                             .index = Current(observed).index,
                             .confirmed_by = Confirming(observed)});
  return SaveState{state, Event{"Restarted", member.name + " was restarted, and serves again"}};
}

Step AwaitReturn(const Observed& observed, const Member& member, const ConfigMember& entry) {
  if (TakesClients(observed, entry) && Confirms(observed, entry.id))
    return RecordRestart(observed, member);
  if (WhyRestart(observed, member)) return SaveState{NameForRestart(observed, &member)};
  return Wait{"Restarting",
              fmt::format("{}. No other member is restarted until it serves again; if the spec is "
                          "at fault, correct it",
                          WhyNoClients(observed, entry))};
}

std::optional<Step> NextRestartStep(const Observed& observed) {
  const MemberId named = observed.state->operation->restarts;
  const Member* member = FindMember(*observed.state, named);
  const ConfigMember* entry = FindConfigMember(Current(observed), named);
  if (member != nullptr && entry != nullptr) {
    return IsAboutToRestart(observed, *member) ? StopForRestart(observed, *member)
                                               : AwaitReturn(observed, *member, *entry);
  }
  const std::optional<Member> next = NextToRestart(observed);
  if (!next) return std::nullopt;
  if (const std::optional<Wait> wait = WhyNotStop(observed, *next)) return *wait;
  return SaveState{NameForRestart(observed, &*next)};
}

}  // namespace

bool IsAboutToRestart(const Observed& observed, const Member& member) {
  const std::optional<Operation>& operation = observed.state->operation;
  const Pod* pod = Find(observed.pods, member.name);
  return operation && operation->restarts == member.id && pod != nullptr && !pod->terminating &&
         pod->uid == operation->old_pod;
}

bool IsAwayBriefly(const Observed& observed, MemberId id) {
  const std::optional<Operation>& operation = observed.state->operation;
  return operation && operation->restarts == id && !AreRestartsHalted(observed);
}

bool CanRestartAtOnce(const Observed& observed, const Member& member) {
  const Pod& pod = observed.pods.at(member.name);
  if (!pod.outdated && !HasOldQuota(observed, member)) return false;
  // On a node that is out of touch, the pod may be serving whatever Kubernetes says of it.
  if (pod.ready || IsNodeDown(observed, member.name)) return false;
  if (ServingReport(observed, member.id) != nullptr || HasStalledDisk(observed, member.name)) {
    return false;
  }
  return Leader(observed) == nullptr || !ProgressOf(observed, member.id).active;
}

std::optional<std::string> WhyInterruptRestarts(const Observed& observed) {
  if (const std::optional<Loss> loss = NextToReplace(observed)) {
    return "a repair goes first: " + loss->reason;
  }
  const State& state = *observed.state;
  const Member* named = FindMember(state, state.operation->restarts);
  const bool halted = AreRestartsHalted(observed);
  if (named != nullptr && !IsAboutToRestart(observed, *named) && !halted) return std::nullopt;

  const bool resized = CountVoters(Current(observed)) != observed.cluster.spec.replicas;
  if (resized && !IsCorruptionUnresolved(observed)) return "scaling goes first";
  if (const std::optional<Move> move = NextUrgentMove(observed)) {
    return "a move goes first: " + move->reason;
  }
  if (halted && TakeUpRequest(observed)) return "a QuorateOperation goes first";
  return std::nullopt;
}

std::optional<Step> BeginRestarts(const Observed& observed) {
  const std::optional<Member> first = NextToRestart(observed);
  if (!first) return std::nullopt;
  return BeginOperation(observed,
                        {.kind = OperationKind::kRestart, .reason = *WhyRestart(observed, *first)});
}

std::optional<Step> RestartMember(const Observed& observed) {
  const std::optional<Operation>& operation = observed.state->operation;
  if (!operation || operation->kind != OperationKind::kRestart) return std::nullopt;
  if (!operation->called_off.empty()) return std::nullopt;
  std::optional<Step> step = NextRestartStep(observed);
  // A request cannot be withdrawn, and would hold up all later ones.
  const Wait* wait = step ? std::get_if<Wait>(&*step) : nullptr;
  if (wait != nullptr && IsStalled(observed) && Running(*observed.state, RequestType::kRestart)) {
    return EndRequest(observed, *observed.state, Outcome::kFailed, wait->message);
  }
  return step;
}

std::optional<Step> RestartOnRequest(const Observed& observed) {
  if (Running(*observed.state, RequestType::kRestart) == nullptr) return std::nullopt;
  if (std::optional<Step> step = BeginRestarts(observed)) return step;
  return EndRequest(observed, *observed.state, Outcome::kSucceeded, "every member was restarted");
}

}  // namespace quorate::plan

// Kubernetes objects follow the state. A write that failed is passed over until its retry is due,
// so that one refused object does not hold up a repair.
#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/moves.h"
#include "operator/plan/requests.h"
#include "operator/plan/restarts.h"
#include "operator/plan/rules.h"
#include "operator/plan/storage.h"

namespace quorate::plan {
namespace {

bool IsCurrent(const ByName<Object>& objects, const std::string& name) {
  const Object* object = Find(objects, name);
  return object != nullptr && object->current;
}

std::vector<Provide> AuthoritiesToWrite(const Observed& observed) {
  std::vector<Provide> steps = {{Part::kPeerAuthority, PeerAuthorityName(observed.cluster)}};
  if (observed.cluster.spec.tls)
    steps.push_back({Part::kClientAuthority, ClientAuthorityName(observed.cluster)});
  std::erase_if(steps, [&](const Provide& step) { return IsCurrent(observed.secrets, step.name); });
  return steps;
}

bool CanIssueCertificates(const Observed& observed) { return AuthoritiesToWrite(observed).empty(); }

std::vector<Provide> SharedObjectsToWrite(const Observed& observed) {
  std::vector<Provide> steps;
  const auto want = [&](const ByName<Object>& objects, Part part, const std::string& name) {
    if (!IsCurrent(objects, name)) steps.push_back({part, name});
  };
  want(observed.services, Part::kPeerService, PeerServiceName(observed.cluster));
  want(observed.services, Part::kClientService, observed.cluster.name);
  if (CanIssueCertificates(observed)) {
    want(observed.secrets, Part::kRootSecret, RootSecretName(observed.cluster));
  }
  return steps;
}

// A pod on a dead node says that it is ready until Kubernetes gives the node up, most of a minute
// later. Only a leader can tell that from the operator's own blindness.
bool IsReadyInNameOnly(const Observed& observed, const Member& member) {
  const Pod* pod = Find(observed.pods, member.name);
  if (pod == nullptr || !pod->ready || observed.reports.contains(member.name)) return false;
  if (Leader(observed) == nullptr) return pod->role == Role::kNone;
  return !ProgressOf(observed, member.id).active;
}

// A voter that is dead, or about to be removed or restarted, has no role. Otherwise it would go on
// getting clients, and its pod would count for the budget in place of a real voter's.
Role RoleOf(const Observed& observed, const Member& member) {
  const Change* pending = PendingChange(*observed.state);
  const bool leaving =
      pending != nullptr && pending->action == Action::kRemove && pending->subject.id == member.id;
  if (leaving || member.standing == Standing::kRemoved) return Role::kNone;
  if (member.standing != Standing::kVoter) return Role::kLearner;
  const bool makes_way = IsAboutToRestart(observed, member) && observed.cluster.spec.replicas > 1;
  return makes_way || IsReadyInNameOnly(observed, member) ? Role::kNone : Role::kVoter;
}

// A rebuilt state takes every claim for a voter's. One that the cluster has never heard of is kept
// until its pod has shown that it holds no data.
bool AwaitsExamination(const Observed& observed, const Claim& claim) {
  const Member* member = FindMember(*observed.state, claim.member_id);
  if (member == nullptr || member->standing != Standing::kVoter) return false;
  if (Leader(observed) == nullptr || OldData(observed)) return false;
  const Configuration& current = Current(observed);
  return FindSeat(current, member->id) == nullptr && !current.removed.contains(member->id);
}

Placement Place(const Observed& observed, const Claim& claim) {
  if (!claim.local_node.empty()) return {.pinned = true};
  if (observed.cluster.spec.spread != Spread::kRequired) return {};
  // The real voters may have a node each, and leave none for it.
  if (AwaitsExamination(observed, claim)) return {.pinned = true};
  // A volume that is bound has its zone already, and a rule about zones could only strand its pod.
  // Where no node has a zone, the scheduler would find no node at all.
  Placement placement{.over_zones = !claim.bound && observed.zones > 0};
  const std::optional<Operation>& operation = observed.state->operation;
  for (const Member& other : observed.state->members) {
    const Claim* theirs = Find(observed.claims, other.name);
    const bool makes_way = other.slot == claim.slot && operation && operation->replaces == other.id;
    if (makes_way || other.standing > Standing::kVoter || theirs == nullptr) continue;
    if (!theirs->local_node.empty()) placement.reserved_nodes.insert(theirs->local_node);
  }
  return placement;
}

StartPod PodFor(const Observed& observed, const Member& member, const Claim& claim) {
  const State& state = *observed.state;
  StartPod start{member, RoleOf(observed, member), Place(observed, claim),
                 UsableBytes(observed, claim)};
  // Until it has been moved, a member is of more use on a cordoned node than nowhere.
  start.placement.despite_cordon = start.placement.pinned &&
                                   member.standing != Standing::kPlanned &&
                                   observed.cluster.spec.replace_members;
  const Member* replaced = state.operation ? FindMember(state, state.operation->replaces) : nullptr;
  if (replaced != nullptr && replaced->slot == member.slot && IsNewcomer(state, member.id)) {
    start.placement.only_nodes = state.operation->destinations;
  }
  if (const TakenRequest* restart = Running(state, RequestType::kRestart)) {
    start.restart_request = restart->request.uid;
  }
  return start;
}

// A pod's rules cannot be edited, so one that found no node under outdated rules is made anew.
bool IsMisplaced(const Observed& observed, const Pod& pod, const Claim& claim) {
  if (!pod.node.empty() || pod.trouble.empty()) return false;
  const Placement placement = Place(observed, claim);
  return pod.avoided_nodes != placement.reserved_nodes || (placement.pinned && !pod.pinned);
}

// A member stops for good when its disk fails even once. Where it cannot be replaced, a new pod
// finds out whether the disk has recovered.
bool DeservesAnotherTry(const Observed& observed, const Member& member, const Pod& pod) {
  constexpr std::chrono::minutes kBetweenTries(1);
  const Report* report = ReportFrom(observed, member.id);
  return report != nullptr && report->state == MemberState::kDamaged &&
         Leader(observed) == nullptr && member.standing == Standing::kVoter &&
         observed.now - pod.created_at > kBetweenTries;
}

std::optional<Step> RunPod(const Observed& observed, const Member& member, const Claim& claim) {
  if (claim.terminating || claim.volume_gone) return std::nullopt;
  const Pod* pod = Find(observed.pods, member.name);
  if (pod == nullptr) return IfDue(observed, PodFor(observed, member, claim));
  const bool start_over = pod->finished || IsMisplaced(observed, *pod, claim) ||
                          DeservesAnotherTry(observed, member, *pod) ||
                          CanRestartAtOnce(observed, member);
  if (!start_over || pod->terminating) return std::nullopt;
  return IfDue(observed, Delete{ObjectKind::kPod, member.name, pod->uid});
}

std::optional<Step> RunMember(const Observed& observed, const Member& member) {
  const Claim* claim = Find(observed.claims, member.name);
  if (claim == nullptr) {
    // A member that may have had data never gets a second claim: it is replaced.
    if (member.standing != Standing::kPlanned) return std::nullopt;
    return IfDue(observed, Provide{Part::kClaim, member.name, member});
  }
  if (claim->cluster_id != observed.state->cluster_id) return std::nullopt;
  const std::string secret = MemberSecretName(member.name);
  if (!IsCurrent(observed.secrets, secret) && CanIssueCertificates(observed)) {
    return IfDue(observed, Provide{Part::kMemberSecret, secret, member});
  }
  if (!observed.secrets.contains(secret)) return std::nullopt;
  return RunPod(observed, member, *claim);
}

std::optional<Step> DeleteDataOf(const Observed& observed, const Member& member) {
  const Claim* claim = Find(observed.claims, member.name);
  if (claim != nullptr && !claim->terminating) {
    return IfDue(observed, Delete{ObjectKind::kClaim, member.name, claim->uid});
  }
  const std::string name = MemberSecretName(member.name);
  const Object* secret = Find(observed.secrets, name);
  if (secret == nullptr || secret->terminating) return std::nullopt;
  return IfDue(observed, Delete{ObjectKind::kSecret, name, secret->uid});
}

}  // namespace

// Running members trust only the authority that they started with, so it is never replaced under
// them.
std::optional<Step> ProvideAuthorities(const Observed& observed) {
  const bool recovering = observed.state->recovery && !observed.aside.pods.empty();
  if (!observed.pods.empty() || recovering) return std::nullopt;
  for (const Provide& step : AuthoritiesToWrite(observed)) {
    if (!observed.secrets.contains(step.name)) return step;
  }
  return std::nullopt;
}

std::optional<Step> StopWithoutAuthority(const Observed& observed) {
  const std::vector<Provide> lost = AuthoritiesToWrite(observed);
  if (lost.empty()) return std::nullopt;
  return Wait{
      "AuthorityLost",
      fmt::format("Secret {} is missing or damaged; restore it, or have new certificates "
                  "issued: set spec.paused, delete it and all the cluster's pods, and unpause",
                  lost.front().name)};
}

std::optional<Step> ProvideSharedObjects(const Observed& observed) {
  for (const Provide& step : SharedObjectsToWrite(observed)) {
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> KeepBudget(const Observed& observed) {
  const int wanted = MinAvailable(observed);
  const std::optional<Budget>& budget = observed.budget;
  if (budget && budget->current && budget->min_available == wanted) return std::nullopt;
  return IfDue(observed, SetBudget{wanted});
}

std::optional<Step> HoldCreationUntilProvided(const Observed& observed) {
  if (observed.state->founded) return std::nullopt;
  const std::vector<Provide> missing = SharedObjectsToWrite(observed);
  if (!missing.empty()) return Failure(observed, Describe(missing.front()));
  if (!observed.budget) return Failure(observed, Describe(SetBudget{}));
  return std::nullopt;
}

std::optional<Step> MarkPods(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    const Pod* pod = Find(observed.pods, member.name);
    if (pod == nullptr || pod->terminating) continue;
    MarkPod step{member.name, RoleOf(observed, member)};
    if ((pod->role != step.role || pod->orphaned) && IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

// Nothing waits for the pod to go: on a dead node it stays Terminating.
std::optional<Step> StopRemovedPods(const Observed& observed) {
  ByName<Pod> unwanted = observed.pods;
  for (const Member& member : observed.state->members) {
    if (member.standing != Standing::kRemoved) unwanted.erase(member.name);
  }
  for (const auto& [name, pod] : unwanted) {
    Delete step{ObjectKind::kPod, name, pod.uid};
    if (!pod.terminating && IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

// All newcomers start at once, although they join one at a time.
std::optional<Step> RunMembers(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    if (member.standing == Standing::kRemoved) continue;
    if (std::optional<Step> step = RunMember(observed, member)) return step;
  }
  return std::nullopt;
}

// Learners that fail one after another would otherwise use up the volumes that the repair needs.
std::optional<Step> DeleteUnusedData(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    if (member.standing != Standing::kRemoved || member.voted) continue;
    if (std::optional<Step> step = DeleteDataOf(observed, member)) return step;
  }
  return std::nullopt;
}

// The only place where a live cluster deletes a former voter's claim: its removal is verified, and
// the cluster is whole again.
std::optional<Step> DeleteRemovedData(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    if (member.standing != Standing::kRemoved) continue;
    if (std::optional<Step> step = DeleteDataOf(observed, member)) return step;
  }
  return std::nullopt;
}

std::optional<Step> ForgetRemovedMembers(const Observed& observed) {
  State state = *observed.state;
  const size_t forgotten = std::erase_if(state.members, [&](const Member& member) {
    return member.standing == Standing::kRemoved && !observed.pods.contains(member.name) &&
           !observed.claims.contains(member.name) &&
           !observed.secrets.contains(MemberSecretName(member.name));
  });
  if (forgotten == 0) return std::nullopt;
  return SaveState{state};
}

}  // namespace quorate::plan

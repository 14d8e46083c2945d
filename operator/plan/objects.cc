// Kubernetes objects follow the state. A write that failed is passed over until its retry is due,
// so that one refused object does not hold up a repair.
#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

std::optional<Step> IfDue(const Observed& observed, Step step) {
  if (!IsDue(observed, step)) return std::nullopt;
  return step;
}

bool IsCurrent(const ByName<Object>& objects, const std::string& name) {
  const Object* object = Find(objects, name);
  return object != nullptr && object->current;
}

std::vector<Provide> SharedObjectsToWrite(const Observed& observed) {
  std::vector<Provide> steps;
  const auto want = [&](const ByName<Object>& objects, Part part, const std::string& name) {
    if (!IsCurrent(objects, name)) steps.push_back({part, name});
  };
  want(observed.services, Part::kPeerService, PeerServiceName(observed.cluster));
  want(observed.services, Part::kClientService, observed.cluster.name);
  want(observed.secrets, Part::kRootSecret, RootSecretName(observed.cluster));
  return steps;
}

// A voter loses its role before its removal. Otherwise it would go on taking clients, and its pod
// would count for the budget in place of a real voter's.
Role RoleOf(const State& state, const Member& member) {
  const Change* pending = PendingChange(state);
  const bool leaving =
      pending != nullptr && pending->action == Action::kRemove && pending->subject.id == member.id;
  if (leaving || member.standing == Standing::kRemoved) return Role::kNone;
  return member.standing == Standing::kVoter ? Role::kVoter : Role::kLearner;
}

// A volume that is bound has its zone already, and a rule about zones could only strand its pod.
// Where no node has a zone, the scheduler would find no node at all.
bool ShouldSpreadOverZones(const Observed& observed, const Claim& claim) {
  return !claim.bound && observed.zones > 0;
}

std::optional<Step> RunMember(const Observed& observed, const Member& member) {
  const Claim* claim = Find(observed.claims, member.name);
  if (claim == nullptr) {
    // A member that may have had data never gets a second claim: it is replaced.
    if (member.standing != Standing::kPlanned) return std::nullopt;
    return IfDue(observed, Provide{Part::kClaim, member.name, member});
  }
  const std::string secret = MemberSecretName(member.name);
  if (!IsCurrent(observed.secrets, secret)) {
    return IfDue(observed, Provide{Part::kMemberSecret, secret, member});
  }
  if (const Pod* pod = Find(observed.pods, member.name)) {
    if (!pod->finished || pod->terminating) return std::nullopt;
    return IfDue(observed, Delete{ObjectKind::kPod, member.name, pod->uid});
  }
  if (claim->terminating || claim->volume_gone) return std::nullopt;
  return IfDue(observed, StartPod{member, RoleOf(*observed.state, member),
                                  ShouldSpreadOverZones(observed, *claim)});
}

std::optional<Step> ProvideAuthority(const Observed& observed, Part part, const std::string& name) {
  if (IsCurrent(observed.secrets, name)) return std::nullopt;
  if (observed.pods.empty() && !observed.secrets.contains(name)) return Provide{part, name};
  return Wait{"AuthorityLost",
              fmt::format("Secret {} is missing or damaged; restore it, or delete it and all the "
                          "cluster's pods to have new certificates issued",
                          name)};
}

}  // namespace

// Running members trust only the authority that they started with, so it is never replaced under
// them.
std::optional<Step> ProvideAuthorities(const Observed& observed) {
  const Cluster& cluster = observed.cluster;
  auto step = ProvideAuthority(observed, Part::kPeerAuthority, PeerAuthorityName(cluster));
  if (step || !cluster.spec.tls) return step;
  return ProvideAuthority(observed, Part::kClientAuthority, ClientAuthorityName(cluster));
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
    const MarkPod step{member.name, RoleOf(*observed.state, member)};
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
    const Delete step{ObjectKind::kPod, name, pod.uid};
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

// Only a change of the Secret sets the password. One that was changed with etcdctl is left alone.
std::optional<Step> SyncRootPassword(const Observed& observed) {
  if (!IsCurrent(observed.secrets, RootSecretName(observed.cluster))) return std::nullopt;
  if (observed.root_password == observed.state->root_password) return std::nullopt;
  if (observed.state->root_password.empty()) {
    return IfDue(observed,
                 SetRootPassword{FindMember(*observed.state, Leader(observed)->id)->name});
  }
  // From here until the call is known to have succeeded, root may have either password.
  State state = *observed.state;
  state.root_password.clear();
  return SaveState{state};
}

// The only place where a live cluster deletes a claim: its member's removal is verified, and the
// cluster is whole again.
std::optional<Step> DeleteRemovedData(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    if (member.standing != Standing::kRemoved) continue;
    const Claim* claim = Find(observed.claims, member.name);
    if (claim != nullptr && !claim->terminating) {
      return Delete{ObjectKind::kClaim, member.name, claim->uid};
    }
    const std::string name = MemberSecretName(member.name);
    const Object* secret = Find(observed.secrets, name);
    if (secret != nullptr && !secret->terminating) {
      return Delete{ObjectKind::kSecret, name, secret->uid};
    }
  }
  return std::nullopt;
}

std::optional<Step> ForgetRemovedMembers(const Observed& observed) {
  State state = *observed.state;
  const size_t forgotten = std::erase_if(state.members, [&](const Member& member) {
    return member.standing == Standing::kRemoved && !observed.pods.contains(member.name) &&
           !observed.claims.contains(member.name);
  });
  if (forgotten == 0) return std::nullopt;
  return SaveState{state};
}

}  // namespace quorate::plan

// Kubernetes objects follow the state. A write that failed is passed over until its retry is due,
// so that one refused object does not hold up a repair.
#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/kept_pvcs.h"
#include "operator/plan/moves.h"
#include "operator/plan/pods.h"
#include "operator/plan/redundancy.h"
#include "operator/plan/restarts.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

std::vector<Ensure> CasToWrite(const Observed& observed) {
  std::vector<Ensure> steps = {{Part::kPeerCa, PeerCaName(observed.cluster)}};
  if (observed.cluster.spec.tls) steps.push_back({Part::kClientCa, ClientCaName(observed.cluster)});
  std::erase_if(steps, [&](const Ensure& step) { return IsCurrent(observed.secrets, step.name); });
  return steps;
}

bool CanIssueCertificates(const Observed& observed) { return CasToWrite(observed).empty(); }

std::vector<Ensure> SharedObjectsToWrite(const Observed& observed) {
  std::vector<Ensure> steps;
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

// A member stops for good when its disk fails even once. Where it cannot be replaced, a new pod
// finds out whether the disk has recovered.
bool DeservesAnotherTry(const Observed& observed, const Member& member, const Pod& pod) {
  constexpr std::chrono::minutes kBetweenTries(1);
  const Report* report = ReportFrom(observed, member.id);
  return report != nullptr && report->state == MemberState::kDamaged &&
         Leader(observed) == nullptr && member.phase == MemberPhase::kVoter &&
         observed.now - pod.created_at > kBetweenTries;
}

// A newcomer may have taken the last node, and its operation cannot be called off without a quorum.
bool MustMakeWay(const Observed& observed, const Member& member) {
  if (member.phase != MemberPhase::kPlanned || Leader(observed) != nullptr) return false;
  return std::ranges::any_of(observed.state->members, [&](const Member& other) {
    const Pod* pod = Find(observed.pods, other.name);
    return other.phase == MemberPhase::kVoter && pod != nullptr && pod->node.empty() &&
           !pod->trouble.empty();
  });
}

std::optional<Step> RunPod(const Observed& observed, const Member& member, const Pvc& pvc) {
  if (pvc.terminating || pvc.volume_gone) return std::nullopt;
  const Pod* pod = Find(observed.pods, member.name);
  const bool makes_way = MustMakeWay(observed, member);
  if (pod == nullptr && makes_way) return std::nullopt;
  if (pod == nullptr) return IfDue(observed, PodFor(observed, member, pvc));
  const bool start_over = makes_way || pod->finished || IsMisplaced(observed, *pod, pvc) ||
                          DeservesAnotherTry(observed, member, *pod) ||
                          CanRestartAtOnce(observed, member);
  if (!start_over || pod->terminating) return std::nullopt;
  return IfDue(observed, Delete{ObjectKind::kPod, member.name, pod->uid});
}

std::optional<Step> RunMember(const Observed& observed, const Member& member) {
  const Pvc* pvc = Find(observed.pvcs, member.name);
  if (pvc == nullptr) {
    // A member that may have had data never gets a second claim: it is replaced.
    if (member.phase != MemberPhase::kPlanned) return std::nullopt;
    return IfDue(observed, Ensure{Part::kPvc, member.name, member});
  }
  if (pvc->cluster_id != observed.state->cluster_id) return std::nullopt;
  const std::string secret = MemberSecretName(member.name);
  if (!IsCurrent(observed.secrets, secret) && CanIssueCertificates(observed)) {
    return IfDue(observed, Ensure{Part::kMemberSecret, secret, member});
  }
  if (!observed.secrets.contains(secret)) return std::nullopt;
  return RunPod(observed, member, *pvc);
}

std::optional<Step> DeleteDataOf(const Observed& observed, const Member& member) {
  if (member.unexamined) return std::nullopt;
  const Pvc* pvc = Find(observed.pvcs, member.name);
  if (pvc != nullptr && !pvc->terminating) {
    if (!pvc->kept.empty()) return std::nullopt;
    return IfDue(observed, Delete{ObjectKind::kPvc, member.name, pvc->uid});
  }
  const std::string name = MemberSecretName(member.name);
  const Object* secret = Find(observed.secrets, name);
  if (secret == nullptr || secret->terminating) return std::nullopt;
  return IfDue(observed, Delete{ObjectKind::kSecret, name, secret->uid});
}

}  // namespace

// Running members trust only the authority that they started with, so it is never replaced under
// them.
std::optional<Step> EnsureCas(const Observed& observed) {
  const bool recovering = observed.state->recovery && !observed.aside.pods.empty();
  if (!observed.pods.empty() || recovering) return std::nullopt;
  for (const Ensure& step : CasToWrite(observed)) {
    if (!observed.secrets.contains(step.name)) return step;
  }
  return std::nullopt;
}

std::optional<Step> StopWithoutCa(const Observed& observed) {
  const std::vector<Ensure> lost = CasToWrite(observed);
  if (lost.empty()) return std::nullopt;
  return Wait{
      "AuthorityLost",
      fmt::format("Secret {} is missing or damaged; restore it, or have new certificates "
                  "issued: set spec.paused, delete it and all the cluster's pods, and unpause",
                  lost.front().name)};
}

std::optional<Step> EnsureSharedObjects(const Observed& observed) {
  for (const Ensure& step : SharedObjectsToWrite(observed)) {
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> EnsureDisruptionBudget(const Observed& observed) {
  const int wanted = MinAvailable(observed);
  const std::optional<DisruptionBudget>& budget = observed.budget;
  if (budget && budget->current && budget->min_available == wanted) return std::nullopt;
  return IfDue(observed, SetDisruptionBudget{wanted});
}

std::optional<Step> HoldCreationUntilProvided(const Observed& observed) {
  if (observed.state->bootstrapped) return std::nullopt;
  const std::vector<Ensure> missing = SharedObjectsToWrite(observed);
  if (!missing.empty()) return FailureOf(observed, missing.front());
  if (!observed.budget) return FailureOf(observed, SetDisruptionBudget{});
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
    if (member.phase != MemberPhase::kRemoved || IsBeingExamined(observed, member)) {
      unwanted.erase(member.name);
    }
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
    if (member.phase == MemberPhase::kRemoved) continue;
    if (std::optional<Step> step = RunMember(observed, member)) return step;
  }
  return std::nullopt;
}

// Learners that fail one after another would otherwise use up the volumes that the repair needs.
std::optional<Step> DeleteUnusedData(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    if (member.phase != MemberPhase::kRemoved || member.voted) continue;
    if (std::optional<Step> step = DeleteDataOf(observed, member)) return step;
  }
  return std::nullopt;
}

// The only place where a live cluster deletes a former voter's claim: its removal is verified, and
// the cluster is whole again and survives as many failures as before.
std::optional<Step> DeleteRemovedData(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    if (member.phase != MemberPhase::kRemoved || IsKeptForRedundancy(observed, member)) continue;
    if (std::optional<Step> step = DeleteDataOf(observed, member)) return step;
  }
  return std::nullopt;
}

std::optional<Step> ForgetRemovedMembers(const Observed& observed) {
  State state = *observed.state;
  const size_t forgotten = std::erase_if(state.members, [&](const Member& member) {
    return member.phase == MemberPhase::kRemoved && !observed.pods.contains(member.name) &&
           !observed.pvcs.contains(member.name) &&
           !observed.secrets.contains(MemberSecretName(member.name));
  });
  if (forgotten == 0) return std::nullopt;
  return SaveState{state};
}

}  // namespace quorate::plan

#include "operator/plan/objects/objects.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/membership/moves.h"
#include "operator/plan/membership/rolling_restart.h"
#include "operator/plan/objects/kept_pvcs.h"
#include "operator/plan/objects/pods.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/redundancy.h"
#include "operator/plan/views.h"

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
  const auto want = [&](const ByName<ManagedObject>& objects, Part part, const std::string& name) {
    if (!IsCurrent(objects, name)) steps.push_back({part, name});
  };
  if (observed.clients_misrouted) steps.push_back({Part::kClientSelector, observed.cluster.name});
  want(observed.services, Part::kPeerService, PeerServiceName(observed.cluster));
  want(observed.services, Part::kClientService, observed.cluster.name);
  if (CanIssueCertificates(observed)) {
    want(observed.secrets, Part::kRootSecret, RootSecretName(observed.cluster));
  }
  return steps;
}

// A member stops for good after a single disk error. Without a leader it cannot be replaced, so a
// new pod checks whether the disk has recovered.
bool ShouldRetryDisk(const WithState& cluster, const Member& member, const Pod& pod) {
  constexpr std::chrono::minutes kBetweenTries(1);
  const Report* report = ReportFrom(cluster, member.id);
  return report != nullptr && report->state == MemberState::kDamaged && !IfLeader(cluster) &&
         member.phase == MemberPhase::kVoter && cluster.now() - pod.created_at > kBetweenTries;
}

// A new member may have taken the last node that a voter needs, and its operation cannot be
// cancelled without a quorum.
bool MustMakeWay(const WithState& cluster, const Member& member) {
  if (member.phase != MemberPhase::kPlanned || IfLeader(cluster)) return false;
  return std::ranges::any_of(cluster.state().members, [&](const Member& other) {
    const Pod* pod = Find(cluster.pods(), other.name);
    return other.phase == MemberPhase::kVoter && pod != nullptr && pod->node.empty() &&
           !pod->problem.empty();
  });
}

std::optional<Step> RunPod(const WithState& cluster, const Member& member, const Pvc& pvc) {
  if (pvc.terminating || pvc.volume_gone) return std::nullopt;
  const Pod* pod = Find(cluster.pods(), member.name);
  const bool makes_way = MustMakeWay(cluster, member);
  if (pod == nullptr && makes_way) return std::nullopt;
  if (pod == nullptr) return IfDue(cluster, PodFor(cluster, member, pvc));
  const bool start_over = makes_way || pod->finished || IsMisplaced(cluster, *pod, pvc) ||
                          ShouldRetryDisk(cluster, member, *pod) ||
                          CanRestartAtOnce(cluster, member);
  if (!start_over || pod->terminating) return std::nullopt;
  return IfDue(cluster, Delete{ObjectKind::kPod, member.name, pod->uid});
}

std::optional<Step> RunMember(const WithState& cluster, const Member& member) {
  const Pvc* pvc = Find(cluster.pvcs(), member.name);
  if (pvc == nullptr) {
    // A member that may have had data never gets a second PVC: it is replaced.
    if (member.phase != MemberPhase::kPlanned) return std::nullopt;
    return IfDue(cluster, Ensure{Part::kPvc, member.name, member});
  }
  if (pvc->cluster_id != cluster.state().cluster_id) return std::nullopt;
  const std::string secret = MemberSecretName(member.name);
  if (!IsCurrent(cluster.secrets(), secret) && CanIssueCertificates(cluster)) {
    return IfDue(cluster, Ensure{Part::kMemberSecret, secret, member});
  }
  if (!cluster.secrets().contains(secret)) return std::nullopt;
  return RunPod(cluster, member, *pvc);
}

std::optional<Step> DeleteDataOf(const Observed& observed, const Member& member) {
  if (member.unexamined) return std::nullopt;
  const Pvc* pvc = Find(observed.pvcs, member.name);
  if (pvc != nullptr && !pvc->terminating) {
    if (!pvc->kept.empty()) return std::nullopt;
    return IfDue(observed, Delete{ObjectKind::kPvc, member.name, pvc->uid});
  }
  const std::string name = MemberSecretName(member.name);
  const ManagedObject* secret = Find(observed.secrets, name);
  if (secret == nullptr || secret->terminating) return std::nullopt;
  return IfDue(observed, Delete{ObjectKind::kSecret, name, secret->uid});
}

}  // namespace

// Running members trust only the CA that they started with, so no CA is created while they run.
std::optional<Step> EnsureCas(const WithState& cluster) {
  const bool recovering = cluster.state().recovery && !cluster.inactive().pods.empty();
  if (!cluster.pods().empty() || recovering) return std::nullopt;
  for (const Ensure& step : CasToWrite(cluster)) {
    if (!cluster.secrets().contains(step.name)) return step;
  }
  return std::nullopt;
}

std::optional<Step> StopWithoutCa(const WithState& cluster) {
  const std::vector<Ensure> lost = CasToWrite(cluster);
  if (lost.empty()) return std::nullopt;
  return Wait{
      "AuthorityLost",
      fmt::format("Secret {} is missing or damaged; restore it, or have new certificates "
                  "issued: set spec.paused, delete it and all the cluster's pods, and unpause",
                  lost.front().name)};
}

std::optional<Step> EnsureSharedObjects(const WithState& cluster) {
  for (const Ensure& step : SharedObjectsToWrite(cluster)) {
    if (IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> EnsureDisruptionBudget(const WithState& cluster) {
  const int wanted = MinAvailable(cluster);
  const std::optional<DisruptionBudget>& budget = cluster.observed().budget;
  if (budget && budget->current && budget->min_available == wanted) return std::nullopt;
  return IfDue(cluster, SetDisruptionBudget{wanted});
}

std::optional<Step> AwaitSharedObjects(const WithState& cluster) {
  if (cluster.state().bootstrapped) return std::nullopt;
  const std::vector<Ensure> missing = SharedObjectsToWrite(cluster);
  if (!missing.empty()) return FailureOf(cluster, missing.front());
  if (!cluster.observed().budget) return FailureOf(cluster, SetDisruptionBudget{});
  return std::nullopt;
}

std::optional<Step> MarkPods(const WithState& cluster) {
  for (const Member& member : cluster.state().members) {
    const Pod* pod = Find(cluster.pods(), member.name);
    if (pod == nullptr || pod->terminating) continue;
    MarkPod step{member.name, RoleOf(cluster, member)};
    if ((pod->role != step.role || pod->orphaned) && IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

// Nothing waits for the pod to disappear: on a dead node it stays Terminating.
std::optional<Step> StopRemovedPods(const WithState& cluster) {
  ByName<Pod> unwanted = cluster.pods();
  for (const Member& member : cluster.state().members) {
    if (member.phase != MemberPhase::kRemoved || IsBeingExamined(cluster, member)) {
      unwanted.erase(member.name);
    }
  }
  for (const auto& [name, pod] : unwanted) {
    Delete step{ObjectKind::kPod, name, pod.uid};
    if (!pod.terminating && IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

// All new members start at once, although they join one at a time.
std::optional<Step> RunMembers(const WithState& cluster) {
  for (const Member& member : cluster.state().members) {
    if (member.phase == MemberPhase::kRemoved) continue;
    if (std::optional<Step> step = RunMember(cluster, member)) return step;
  }
  return std::nullopt;
}

// Learners that fail one after another would otherwise use up the volumes that the repair needs.
std::optional<Step> DeleteUnusedData(const WithLeader& cluster) {
  for (const Member& member : cluster.state().members) {
    if (member.phase != MemberPhase::kRemoved || member.voted) continue;
    if (std::optional<Step> step = DeleteDataOf(cluster, member)) return step;
  }
  return std::nullopt;
}

// The only place where a live cluster deletes a former voter's PVC: the removal is verified, and
// the cluster has all its voters again and survives as many failures as before.
std::optional<Step> DeleteRemovedData(const Idle& cluster) {
  for (const Member& member : cluster.state().members) {
    if (member.phase != MemberPhase::kRemoved || IsKeptForRedundancy(cluster, member)) continue;
    if (std::optional<Step> step = DeleteDataOf(cluster, member)) return step;
  }
  return std::nullopt;
}

std::optional<Step> ForgetRemovedMembers(const WithLeader& cluster) {
  State state = cluster.state();
  const size_t forgotten = std::erase_if(state.members, [&](const Member& member) {
    return member.phase == MemberPhase::kRemoved && !cluster.pods().contains(member.name) &&
           !cluster.pvcs().contains(member.name) &&
           !cluster.secrets().contains(MemberSecretName(member.name));
  });
  if (forgotten == 0) return std::nullopt;
  return SaveState{state};
}

}  // namespace quorate::plan

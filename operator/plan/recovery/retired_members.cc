#include "operator/plan/recovery/retired_members.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/recovery/quorum_loss.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

constexpr size_t kFormerIdsKept = 20;

const RetiredMember* FindRetiredMember(const State& state, const std::string& name) {
  return FindBy(state.retired, name,
                [](const RetiredMember& retired_member) { return retired_member.member.name; });
}

bool IsNewSeedMember(const State& state, const std::string& name) {
  const NewCluster* new_cluster = NewClusterOf(state);
  return new_cluster != nullptr && new_cluster->seed_member.name == name;
}

bool IsInactive(const Observed& observed, const std::string& name) {
  const Pvc* pvc = Find(observed.pvcs, name);
  if (pvc != nullptr && pvc->retired) return true;
  if (!observed.state) return false;
  const State& state = *observed.state;
  // A PVC that is created late would otherwise become a member, and hide the survivors.
  if (pvc != nullptr && IsFencedOff(state) && pvc->cluster_id == state.cluster_id) return true;
  return FindRetiredMember(state, name) != nullptr || IsNewSeedMember(state, name) ||
         (pvc != nullptr && std::ranges::count(state.former_ids, pvc->cluster_id) > 0);
}

// The member was in the cluster when quorum was lost, and its data is not known to be bad.
bool IsCandidate(const State& state, const RetiredMember& retired_member) {
  return IsFencedOff(state) && retired_member.cluster_id == state.cluster_id &&
         !retired_member.unusable;
}

bool OffersData(const Observed& observed, const RetiredMember& retired_member) {
  const Report* report = Find(observed.reports, retired_member.member.name);
  return retired_member.end && report != nullptr && report->state == MemberState::kFenced;
}

// A member cannot respond without a pod, and gets no pod while the cluster is paused or hibernated
// or the operator is down. So the time limit starts again with a new pod, unless a person chose to
// go on without the member.
bool IsAwaited(const WithState& cluster, const RetiredMember& retired_member) {
  Time since = retired_member.silent_since.value_or(cluster.now());
  const RequestRecord* request = RunningRequest(cluster.state(), RequestType::kRecoverQuorum);
  const bool given_up = request != nullptr && since <= request->started_at;
  const Pod* pod = Find(cluster.inactive().pods, retired_member.member.name);
  if (pod != nullptr && !given_up) since = std::max(since, pod->created_at);
  return cluster.now() - since < cluster.spec().unreachable_for;
}

// The retired members whose pods the recovery needs.
std::vector<const RetiredMember*> PossibleSurvivors(const WithState& cluster) {
  SurvivorChoice choice = ChooseSurvivor(cluster);
  if (choice.survivor != nullptr) choice.rivals.push_back(choice.survivor);
  return choice.rivals;
}

// A member's normal pod holds its full resource requests, and matches the user's anti-affinity
// rules. So it may keep the seed member from being scheduled.
bool BlocksSeedMember(const WithState& cluster, const std::string& name) {
  const NewCluster* new_cluster = NewClusterOf(cluster.state());
  const Pod* seed_member =
      new_cluster ? Find(cluster.inactive().pods, new_cluster->seed_member.name) : nullptr;
  const Pvc* pvc = Find(cluster.inactive().pvcs, name);
  return seed_member != nullptr && seed_member->node.empty() && !seed_member->problem.empty() &&
         !cluster.inactive().pods.at(name).retired && pvc != nullptr && !pvc->terminating;
}

// The spec that the pod was created from may be what keeps it from running.
bool MayStartUnderNewSpec(const WithState& cluster, const std::string& name) {
  return cluster.inactive().pods.at(name).outdated && !cluster.reports().contains(name) &&
         !IsNodeDown(InactiveOnly(cluster), name) &&
         !VolumeGoesWithPod(InactiveOnly(cluster), name);
}

std::optional<Event> Examine(const WithState& cluster, const Report& report,
                             RetiredMember& retired_member) {
  const std::string& name = retired_member.member.name;
  if (const auto reason = WhyUnusable(cluster, retired_member.member, report)) {
    retired_member.unusable = true;
    return Event{"PassedOver", *reason, /*warning=*/true};
  }
  if (report.state != MemberState::kFenced || retired_member.end == LogEnd(report)) {
    return std::nullopt;
  }
  retired_member.end = LogEnd(report);
  return Event{"Fenced", fmt::format("{} is fenced; its log ends at term {}, index {}", name,
                                     Raw(report.last_term), Raw(report.last_index))};
}

}  // namespace

void SeparateInactive(Observed& observed) {
  std::set<std::string> names;
  for (const auto& [name, pvc] : observed.pvcs) names.insert(name);
  for (const auto& [name, pod] : observed.pods) names.insert(name);
  for (const std::string& name : names) {
    if (!IsInactive(observed, name)) continue;
    observed.inactive.pvcs.insert(observed.pvcs.extract(name));
    observed.inactive.pods.insert(observed.pods.extract(name));
  }
}

Hypothetical InactiveOnly(const WithState& cluster) {
  Observed inactive = cluster;
  inactive.pods = cluster.inactive().pods;
  inactive.pvcs = cluster.inactive().pvcs;
  return {std::move(inactive), cluster.state()};
}

void RetireMembers(State& state, const Observed& observed) {
  for (const Member& member : std::exchange(state.members, {})) {
    const bool has_no_data =
        member.phase == MemberPhase::kPlanned || member.phase == MemberPhase::kRemoved;
    state.retired.push_back(
        {.member = member, .cluster_id = state.cluster_id, .unusable = has_no_data});
  }
  CancelForNewCluster(state, observed.now);
}

void DiscardNewCluster(State& state) {
  state.attempts = {};
  const std::optional<NewCluster> new_cluster = std::exchange(state.recovery->new_cluster, {});
  if (!new_cluster) return;
  state.retired.push_back({.member = new_cluster->seed_member,
                           .cluster_id = new_cluster->cluster_id,
                           .discarded = true});
  RememberFormerId(state, new_cluster->cluster_id);
}

void RememberFormerId(State& state, ClusterId id) {
  AppendBounded(kFormerIdsKept, state.former_ids, id);
}

SurvivorChoice ChooseSurvivor(const WithState& cluster) {
  const State& state = cluster.state();
  SurvivorChoice choice;
  if (!IsFencedOff(state)) return choice;
  for (const RetiredMember& retired_member : state.retired) {
    if (!IsCandidate(state, retired_member) || !OffersData(cluster, retired_member)) continue;
    if (choice.survivor == nullptr || IsNewer(*retired_member.end, *choice.survivor->end)) {
      choice.survivor = &retired_member;
    }
  }
  const Hypothetical inactive = InactiveOnly(cluster);
  for (const RetiredMember& retired_member : state.retired) {
    const bool outranked = choice.survivor != nullptr && retired_member.end &&
                           !IsNewer(*retired_member.end, *choice.survivor->end);
    if (!IsCandidate(state, retired_member) || outranked ||
        ProofOfLoss(inactive, retired_member.member)) {
      continue;
    }
    choice.rivals.push_back(&retired_member);
    if (IsAwaited(cluster, retired_member)) choice.awaited.push_back(&retired_member);
  }
  return choice;
}

std::optional<Step> TearDownRetired(const Observed& observed) {
  const Cluster& cluster = observed.cluster;
  const bool deletes = cluster.deleting && cluster.has_finalizer &&
                       cluster.spec.when_deleted == WhenDeleted::kDelete;
  if (!deletes) return std::nullopt;
  for (const auto& [name, pod] : observed.inactive.pods) {
    if (!pod.terminating) return Delete{ObjectKind::kPod, name, pod.uid};
  }
  for (const auto& [name, pvc] : observed.inactive.pvcs) {
    if (!pvc.terminating && pvc.kept.empty()) return Delete{ObjectKind::kPvc, name, pvc.uid};
  }
  return std::nullopt;
}

// A state that was lost knows nothing of retired PVCs, and must not reuse their names.
std::optional<Step> SkipRetiredNames(const WithState& cluster) {
  State state = cluster.state();
  for (const auto& [name, pvc] : cluster.inactive().pvcs) {
    state.next_number = std::max(state.next_number, MemberNumber(cluster.resource(), name) + 1);
  }
  if (state.next_number == cluster.state().next_number) return std::nullopt;
  return SaveState{state};
}

// The label keeps a PVC from being started as a member even if the state is lost.
std::optional<Step> MarkRetiredPvcs(const WithState& cluster) {
  for (const auto& [name, pvc] : cluster.inactive().pvcs) {
    if (pvc.terminating || IsNewSeedMember(cluster.state(), name)) continue;
    const RetiredMember* retired_member = FindRetiredMember(cluster.state(), name);
    const bool discarded =
        retired_member != nullptr && retired_member->discarded && pvc.kept.empty();
    if (pvc.retired && !discarded) continue;
    Step step = RetirePvc{name};
    if (discarded) step = Delete{ObjectKind::kPvc, name, pvc.uid};
    if (IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

// This also fences a member that comes back much later, as long as it has a pod.
std::optional<Step> FenceRetired(const WithState& cluster) {
  for (const RetiredMember& retired_member : cluster.state().retired) {
    const Report* report = Find(cluster.reports(), retired_member.member.name);
    if (report == nullptr || report->cluster_id != retired_member.cluster_id) continue;
    const bool runs =
        report->state == MemberState::kServing || report->state == MemberState::kStarting;
    Fence step{retired_member.member.name, retired_member.cluster_id};
    if (runs && IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

// Records where each fenced member's log ends. The pod may be stopped afterwards, so the state must
// hold this.
std::optional<Step> InspectRetired(const WithState& cluster) {
  if (!IsFencedOff(cluster.state())) return std::nullopt;
  State state = cluster.state();
  const std::vector<const RetiredMember*> rivals = ChooseSurvivor(cluster).rivals;
  for (size_t i = 0; i < state.retired.size(); ++i) {
    RetiredMember& retired_member = state.retired[i];
    if (!IsCandidate(state, retired_member)) continue;
    const Report* report = Find(cluster.reports(), retired_member.member.name);
    // A stalled member holds its data and may come back, so only a person goes on without it.
    const bool silent =
        report == nullptr ||
        (report->stalled() && RunningRequest(state, RequestType::kRecoverQuorum) != nullptr);
    const bool missed = silent && std::ranges::count(rivals, &cluster.state().retired[i]) > 0;
    if (!missed) retired_member.silent_since.reset();
    if (missed && !retired_member.silent_since) retired_member.silent_since = cluster.now();
    if (report == nullptr) continue;
    if (const auto event = Examine(cluster, *report, retired_member))
      return SaveState{state, event};
  }
  if (state == cluster.state()) return std::nullopt;
  return SaveState{state};
}

std::optional<Step> StopRetiredPods(const WithState& cluster) {
  const std::vector<const RetiredMember*> contenders = PossibleSurvivors(cluster);
  for (const auto& [name, pod] : cluster.inactive().pods) {
    if (pod.terminating || IsNewSeedMember(cluster.state(), name)) continue;
    const bool needed =
        std::ranges::count(contenders, FindRetiredMember(cluster.state(), name)) > 0;
    const bool stays = needed && !pod.finished && !MayStartUnderNewSpec(cluster, name) &&
                       !BlocksSeedMember(cluster, name);
    if (stays && pod.role == Role::kNone && !pod.orphaned) continue;
    Step step = MarkPod{name, Role::kNone};
    if (!stays) step = Delete{ObjectKind::kPod, name, pod.uid};
    if (IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> StartSurvivors(const WithState& cluster) {
  for (const RetiredMember* retired_member : PossibleSurvivors(cluster)) {
    const Member& member = retired_member->member;
    const Pvc* pvc = Find(cluster.inactive().pvcs, member.name);
    if (pvc == nullptr || pvc->terminating || cluster.inactive().pods.contains(member.name)) {
      continue;
    }
    const std::string secret = MemberSecretName(member.name);
    Step step = StartPod{
        .member = member, .placement = {.pinned = true, .despite_cordon = true}, .retired = true};
    if (!IsCurrent(cluster.secrets(), secret)) step = Ensure{Part::kMemberSecret, secret, member};
    if (IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

// In the end, only the label on its PVC is left of a retired member.
std::optional<Step> ForgetRetired(const WithLeader& cluster) {
  for (const RetiredMember& retired_member : cluster.state().retired) {
    const std::string& name = retired_member.member.name;
    const Pvc* pvc = Find(cluster.inactive().pvcs, name);
    const bool marked =
        pvc == nullptr || (pvc->retired && (!retired_member.discarded || !pvc->kept.empty()));
    const bool of_this_cluster = retired_member.cluster_id == cluster.state().cluster_id;
    if (!marked || of_this_cluster || cluster.inactive().pods.contains(name)) continue;
    if (const ManagedObject* secret = Find(cluster.secrets(), MemberSecretName(name))) {
      Delete step{ObjectKind::kSecret, MemberSecretName(name), secret->uid};
      if (!secret->terminating && IsDue(cluster, step)) return step;
      continue;
    }
    State state = cluster.state();
    std::erase(state.retired, retired_member);
    return SaveState{.state = state, .needs_live_read = true};
  }
  return std::nullopt;
}

}  // namespace quorate::plan

#include "operator/plan/retirement.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/edits.h"
#include "operator/plan/loss.h"
#include "operator/plan/quorum_loss.h"
#include "operator/plan/requests.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

constexpr size_t kFormerIdsKept = 20;

const RetiredMember* FindRetiredMember(const State& state, const std::string& name) {
  return FindBy(state.retired, name,
                [](const RetiredMember& retired_member) { return retired_member.member.name; });
}

bool IsSuccessor(const State& state, const std::string& name) {
  const Successor* successor = SuccessorOf(state);
  return successor != nullptr && successor->seed_member.name == name;
}

bool BelongsAside(const Observed& observed, const std::string& name) {
  const Pvc* pvc = Find(observed.pvcs, name);
  if (pvc != nullptr && pvc->retired) return true;
  if (!observed.state) return false;
  const State& state = *observed.state;
  // A claim that is created late would otherwise become a member, and hide the survivors.
  if (pvc != nullptr && IsFencedOff(state) && pvc->cluster_id == state.cluster_id) return true;
  return FindRetiredMember(state, name) != nullptr || IsSuccessor(state, name) ||
         (pvc != nullptr && std::ranges::count(state.former_ids, pvc->cluster_id) > 0);
}

// It was a member when quorum was lost, and nothing is known against its data.
bool IsCandidate(const State& state, const RetiredMember& retired_member) {
  return IsFencedOff(state) && retired_member.cluster_id == state.cluster_id &&
         !retired_member.unusable;
}

bool OffersData(const Observed& observed, const RetiredMember& retired_member) {
  const Report* report = Find(observed.reports, retired_member.member.name);
  return retired_member.end && report != nullptr && report->state == MemberState::kFenced;
}

// A member cannot answer without a pod, and gets none while the cluster is paused or hibernated or
// the operator is away. So a new pod has the full time, unless a person chose to go on without it.
bool IsAwaited(const Observed& observed, const RetiredMember& retired_member) {
  Time since = retired_member.silent_since.value_or(observed.now);
  const TakenRequest* request = Running(*observed.state, RequestType::kRecoverQuorum);
  const bool given_up = request != nullptr && since <= request->started_at;
  const Pod* pod = Find(observed.aside.pods, retired_member.member.name);
  if (pod != nullptr && !given_up) since = std::max(since, pod->created_at);
  return observed.now - since < observed.cluster.spec.unreachable_for;
}

// Those whose pods the recovery needs.
std::vector<const RetiredMember*> Contenders(const Observed& observed) {
  Choice choice = Choose(observed);
  if (choice.survivor != nullptr) choice.rivals.push_back(choice.survivor);
  return choice.rivals;
}

// A member's own pod holds its full requests, and matches the owner's rules against sharing a node.
bool CrowdsOutSuccessor(const Observed& observed, const std::string& name) {
  const Successor* successor = SuccessorOf(*observed.state);
  const Pod* seed_member =
      successor ? Find(observed.aside.pods, successor->seed_member.name) : nullptr;
  const Pvc* pvc = Find(observed.aside.pvcs, name);
  return seed_member != nullptr && seed_member->node.empty() && !seed_member->trouble.empty() &&
         !observed.aside.pods.at(name).retired && pvc != nullptr && !pvc->terminating;
}

// The spec that it was made from may be what keeps it from running.
bool MayStartUnderNewSpec(const Observed& observed, const std::string& name) {
  return observed.aside.pods.at(name).outdated && !observed.reports.contains(name) &&
         !IsNodeDown(LookAside(observed), name) && !VolumeGoesWithPod(LookAside(observed), name);
}

std::optional<Event> Examine(const Observed& observed, const Report& report,
                             RetiredMember& retired_member) {
  const std::string& name = retired_member.member.name;
  if (const auto flaw = WhyUnusable(observed, retired_member.member, report)) {
    retired_member.unusable = true;
    return Event{"PassedOver", *flaw, /*warning=*/true};
  }
  if (report.state != MemberState::kFenced || retired_member.end == LogEnd(report))
    return std::nullopt;
  retired_member.end = LogEnd(report);
  return Event{"Fenced", fmt::format("{} is fenced; its log ends at term {}, index {}", name,
                                     Raw(report.last_term), Raw(report.last_index))};
}

}  // namespace

void SetAside(Observed& observed) {
  std::set<std::string> names;
  for (const auto& [name, pvc] : observed.pvcs) names.insert(name);
  for (const auto& [name, pod] : observed.pods) names.insert(name);
  for (const std::string& name : names) {
    if (!BelongsAside(observed, name)) continue;
    observed.aside.pvcs.insert(observed.pvcs.extract(name));
    observed.aside.pods.insert(observed.pods.extract(name));
  }
}

Observed LookAside(const Observed& observed) {
  Observed aside = observed;
  aside.pods = observed.aside.pods;
  aside.pvcs = observed.aside.pvcs;
  return aside;
}

void RetireMembers(State& state, const Observed& observed) {
  for (const Member& member : std::exchange(state.members, {})) {
    const bool has_no_data =
        member.phase == MemberPhase::kPlanned || member.phase == MemberPhase::kRemoved;
    state.retired.push_back(
        {.member = member, .cluster_id = state.cluster_id, .unusable = has_no_data});
  }
  if (!state.operation) return;
  state.operation->called_off = "a new cluster is founded";
  CloseOperation(state, observed.now);
}

void DiscardSuccessor(State& state) {
  state.attempts = {};
  const std::optional<Successor> successor = std::exchange(state.recovery->successor, {});
  if (!successor) return;
  state.retired.push_back(
      {.member = successor->seed_member, .cluster_id = successor->cluster_id, .discarded = true});
  RememberFormerId(state, successor->cluster_id);
}

void RememberFormerId(State& state, ClusterId id) {
  AppendKeeping(kFormerIdsKept, state.former_ids, id);
}

Choice Choose(const Observed& observed) {
  const State& state = *observed.state;
  Choice choice;
  if (!IsFencedOff(state)) return choice;
  for (const RetiredMember& retired_member : state.retired) {
    if (!IsCandidate(state, retired_member) || !OffersData(observed, retired_member)) continue;
    if (choice.survivor == nullptr || IsNewer(*retired_member.end, *choice.survivor->end)) {
      choice.survivor = &retired_member;
    }
  }
  const Observed aside = LookAside(observed);
  for (const RetiredMember& retired_member : state.retired) {
    const bool outranked = choice.survivor != nullptr && retired_member.end &&
                           !IsNewer(*retired_member.end, *choice.survivor->end);
    if (!IsCandidate(state, retired_member) || outranked ||
        ProofOfLoss(aside, retired_member.member))
      continue;
    choice.rivals.push_back(&retired_member);
    if (IsAwaited(observed, retired_member)) choice.awaited.push_back(&retired_member);
  }
  return choice;
}

std::optional<Step> TearDownRetired(const Observed& observed) {
  const Cluster& cluster = observed.cluster;
  const bool deletes = cluster.deleting && cluster.has_finalizer &&
                       cluster.spec.when_deleted == WhenDeleted::kDelete;
  if (!deletes) return std::nullopt;
  for (const auto& [name, pod] : observed.aside.pods) {
    if (!pod.terminating) return Delete{ObjectKind::kPod, name, pod.uid};
  }
  for (const auto& [name, pvc] : observed.aside.pvcs) {
    if (!pvc.terminating && pvc.kept.empty()) return Delete{ObjectKind::kPvc, name, pvc.uid};
  }
  return std::nullopt;
}

// A state that was lost knows nothing of retired claims, and must not reuse their names.
std::optional<Step> SkipRetiredNames(const Observed& observed) {
  State state = *observed.state;
  for (const auto& [name, pvc] : observed.aside.pvcs) {
    state.next_number = std::max(state.next_number, MemberNumber(observed.cluster, name) + 1);
  }
  if (state.next_number == observed.state->next_number) return std::nullopt;
  return SaveState{state};
}

// The label keeps a claim from being started as a member even if the state is lost.
std::optional<Step> MarkRetiredPvcs(const Observed& observed) {
  for (const auto& [name, pvc] : observed.aside.pvcs) {
    if (pvc.terminating || IsSuccessor(*observed.state, name)) continue;
    const RetiredMember* retired_member = FindRetiredMember(*observed.state, name);
    const bool discarded =
        retired_member != nullptr && retired_member->discarded && pvc.kept.empty();
    if (pvc.retired && !discarded) continue;
    Step step = RetirePvc{name};
    if (discarded) step = Delete{ObjectKind::kPvc, name, pvc.uid};
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

// It also catches a member that comes back long afterwards, for as long as it has a pod.
std::optional<Step> FenceRetired(const Observed& observed) {
  for (const RetiredMember& retired_member : observed.state->retired) {
    const Report* report = Find(observed.reports, retired_member.member.name);
    if (report == nullptr || report->cluster_id != retired_member.cluster_id) continue;
    const bool runs =
        report->state == MemberState::kServing || report->state == MemberState::kStarting;
    Fence step{retired_member.member.name, retired_member.cluster_id};
    if (runs && IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

// A pod is stopped once what it says is recorded, so the record must outlast it.
std::optional<Step> SurveyRetired(const Observed& observed) {
  if (!IsFencedOff(*observed.state)) return std::nullopt;
  State state = *observed.state;
  const std::vector<const RetiredMember*> rivals = Choose(observed).rivals;
  for (size_t i = 0; i < state.retired.size(); ++i) {
    RetiredMember& retired_member = state.retired[i];
    if (!IsCandidate(state, retired_member)) continue;
    const Report* report = Find(observed.reports, retired_member.member.name);
    // A stalled member holds its data and may come back, so only a person goes on without it.
    const bool silent =
        report == nullptr ||
        (report->stalled() && Running(state, RequestType::kRecoverQuorum) != nullptr);
    const bool missed = silent && std::ranges::count(rivals, &observed.state->retired[i]) > 0;
    if (!missed) retired_member.silent_since.reset();
    if (missed && !retired_member.silent_since) retired_member.silent_since = observed.now;
    if (report == nullptr) continue;
    if (const auto event = Examine(observed, *report, retired_member))
      return SaveState{state, event};
  }
  if (state == *observed.state) return std::nullopt;
  return SaveState{state};
}

std::optional<Step> StopRetiredPods(const Observed& observed) {
  const std::vector<const RetiredMember*> contenders = Contenders(observed);
  for (const auto& [name, pod] : observed.aside.pods) {
    if (pod.terminating || IsSuccessor(*observed.state, name)) continue;
    const bool needed =
        std::ranges::count(contenders, FindRetiredMember(*observed.state, name)) > 0;
    const bool stays = needed && !pod.finished && !MayStartUnderNewSpec(observed, name) &&
                       !CrowdsOutSuccessor(observed, name);
    if (stays && pod.role == Role::kNone && !pod.orphaned) continue;
    Step step = MarkPod{name, Role::kNone};
    if (!stays) step = Delete{ObjectKind::kPod, name, pod.uid};
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> StartSurvivors(const Observed& observed) {
  for (const RetiredMember* retired_member : Contenders(observed)) {
    const Member& member = retired_member->member;
    const Pvc* pvc = Find(observed.aside.pvcs, member.name);
    if (pvc == nullptr || pvc->terminating || observed.aside.pods.contains(member.name)) continue;
    const std::string secret = MemberSecretName(member.name);
    Step step = StartPod{
        .member = member, .placement = {.pinned = true, .despite_cordon = true}, .retired = true};
    if (!IsCurrent(observed.secrets, secret)) step = Ensure{Part::kMemberSecret, secret, member};
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

// In the end the label on its claim is all that is left of a retired member.
std::optional<Step> ForgetRetired(const Observed& observed) {
  for (const RetiredMember& retired_member : observed.state->retired) {
    const std::string& name = retired_member.member.name;
    const Pvc* pvc = Find(observed.aside.pvcs, name);
    const bool marked =
        pvc == nullptr || (pvc->retired && (!retired_member.discarded || !pvc->kept.empty()));
    const bool of_this_cluster = retired_member.cluster_id == observed.state->cluster_id;
    if (!marked || of_this_cluster || observed.aside.pods.contains(name)) continue;
    if (const Object* secret = Find(observed.secrets, MemberSecretName(name))) {
      Delete step{ObjectKind::kSecret, MemberSecretName(name), secret->uid};
      if (!secret->terminating && IsDue(observed, step)) return step;
      continue;
    }
    State state = *observed.state;
    std::erase(state.retired, retired_member);
    return SaveState{.state = state, .irrevocable = true};
  }
  return std::nullopt;
}

}  // namespace quorate::plan

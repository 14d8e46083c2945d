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

const Retiree* FindRetiree(const State& state, const std::string& name) {
  return FindBy(state.retired, name, [](const Retiree& retiree) { return retiree.member.name; });
}

bool IsSuccessor(const State& state, const std::string& name) {
  const Successor* successor = SuccessorOf(state);
  return successor != nullptr && successor->founder.name == name;
}

bool BelongsAside(const Observed& observed, const std::string& name) {
  const Claim* claim = Find(observed.claims, name);
  if (claim != nullptr && claim->retired) return true;
  if (!observed.state) return false;
  const State& state = *observed.state;
  // A claim that is created late would otherwise become a member, and hide the survivors.
  if (claim != nullptr && IsFencedOff(state) && claim->cluster_id == state.cluster_id) return true;
  return FindRetiree(state, name) != nullptr || IsSuccessor(state, name) ||
         (claim != nullptr && std::ranges::count(state.former_ids, claim->cluster_id) > 0);
}

// It was a member when quorum was lost, and nothing is known against its data.
bool IsCandidate(const State& state, const Retiree& retiree) {
  return IsFencedOff(state) && retiree.cluster_id == state.cluster_id && !retiree.unusable;
}

bool OffersData(const Observed& observed, const Retiree& retiree) {
  const Report* report = Find(observed.reports, retiree.member.name);
  return retiree.end && report != nullptr && report->state == MemberState::kFenced;
}

// A member cannot answer without a pod, and gets none while the cluster is paused or hibernated or
// the operator is away. So a new pod has the full time, unless a person chose to go on without it.
bool IsAwaited(const Observed& observed, const Retiree& retiree) {
  Time since = retiree.silent_since.value_or(observed.now);
  const TakenRequest* request = Running(*observed.state, RequestType::kRecoverQuorum);
  const bool given_up = request != nullptr && since <= request->started_at;
  const Pod* pod = Find(observed.aside.pods, retiree.member.name);
  if (pod != nullptr && !given_up) since = std::max(since, pod->created_at);
  return observed.now - since < observed.cluster.spec.unreachable_for;
}

// Those whose pods the recovery needs.
std::vector<const Retiree*> Contenders(const Observed& observed) {
  Choice choice = Choose(observed);
  if (choice.survivor != nullptr) choice.rivals.push_back(choice.survivor);
  return choice.rivals;
}

// A member's own pod holds its full requests, and matches the owner's rules against sharing a node.
bool CrowdsOutSuccessor(const Observed& observed, const std::string& name) {
  const Successor* successor = SuccessorOf(*observed.state);
  const Pod* founder = successor ? Find(observed.aside.pods, successor->founder.name) : nullptr;
  const Claim* claim = Find(observed.aside.claims, name);
  return founder != nullptr && founder->node.empty() && !founder->trouble.empty() &&
         !observed.aside.pods.at(name).retired && claim != nullptr && !claim->terminating;
}

// The spec that it was made from may be what keeps it from running.
bool MayStartUnderNewSpec(const Observed& observed, const std::string& name) {
  return observed.aside.pods.at(name).outdated && !observed.reports.contains(name) &&
         !IsNodeDown(LookAside(observed), name) && !VolumeGoesWithPod(LookAside(observed), name);
}

std::optional<Notice> Examine(const Observed& observed, const Report& report, Retiree& retiree) {
  const std::string& name = retiree.member.name;
  if (const auto flaw = WhyUnusable(observed, retiree.member, report)) {
    retiree.unusable = true;
    return Notice{"PassedOver", *flaw, /*warning=*/true};
  }
  if (report.state != MemberState::kFenced || retiree.end == LogEnd(report)) return std::nullopt;
  retiree.end = LogEnd(report);
  return Notice{"Fenced", fmt::format("{} is fenced; its log ends at term {}, index {}", name,
                                      Raw(report.last_term), Raw(report.last_index))};
}

}  // namespace

void SetAside(Observed& observed) {
  std::set<std::string> names;
  for (const auto& [name, claim] : observed.claims) names.insert(name);
  for (const auto& [name, pod] : observed.pods) names.insert(name);
  for (const std::string& name : names) {
    if (!BelongsAside(observed, name)) continue;
    observed.aside.claims.insert(observed.claims.extract(name));
    observed.aside.pods.insert(observed.pods.extract(name));
  }
}

Observed LookAside(const Observed& observed) {
  Observed aside = observed;
  aside.pods = observed.aside.pods;
  aside.claims = observed.aside.claims;
  return aside;
}

void RetireMembers(State& state, const Observed& observed) {
  for (const Member& member : std::exchange(state.members, {})) {
    const bool has_no_data =
        member.standing == Standing::kPlanned || member.standing == Standing::kRemoved;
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
      {.member = successor->founder, .cluster_id = successor->cluster_id, .discarded = true});
  RememberFormerId(state, successor->cluster_id);
}

void RememberFormerId(State& state, ClusterId id) {
  AppendKeeping(kFormerIdsKept, state.former_ids, id);
}

Choice Choose(const Observed& observed) {
  const State& state = *observed.state;
  Choice choice;
  if (!IsFencedOff(state)) return choice;
  for (const Retiree& retiree : state.retired) {
    if (!IsCandidate(state, retiree) || !OffersData(observed, retiree)) continue;
    if (choice.survivor == nullptr || IsNewer(*retiree.end, *choice.survivor->end)) {
      choice.survivor = &retiree;
    }
  }
  const Observed aside = LookAside(observed);
  for (const Retiree& retiree : state.retired) {
    const bool outranked =
        choice.survivor != nullptr && retiree.end && !IsNewer(*retiree.end, *choice.survivor->end);
    if (!IsCandidate(state, retiree) || outranked || ProofOfLoss(aside, retiree.member)) continue;
    choice.rivals.push_back(&retiree);
    if (IsAwaited(observed, retiree)) choice.awaited.push_back(&retiree);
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
  for (const auto& [name, claim] : observed.aside.claims) {
    if (!claim.terminating && claim.kept.empty())
      return Delete{ObjectKind::kClaim, name, claim.uid};
  }
  return std::nullopt;
}

// A state that was lost knows nothing of retired claims, and must not reuse their names.
std::optional<Step> SkipRetiredNames(const Observed& observed) {
  State state = *observed.state;
  for (const auto& [name, claim] : observed.aside.claims) {
    state.next_number = std::max(state.next_number, MemberNumber(observed.cluster, name) + 1);
  }
  if (state.next_number == observed.state->next_number) return std::nullopt;
  return SaveState{state};
}

// The label keeps a claim from being started as a member even if the state is lost.
std::optional<Step> MarkRetiredClaims(const Observed& observed) {
  for (const auto& [name, claim] : observed.aside.claims) {
    if (claim.terminating || IsSuccessor(*observed.state, name)) continue;
    const Retiree* retiree = FindRetiree(*observed.state, name);
    const bool discarded = retiree != nullptr && retiree->discarded && claim.kept.empty();
    if (claim.retired && !discarded) continue;
    Step step = RetireClaim{name};
    if (discarded) step = Delete{ObjectKind::kClaim, name, claim.uid};
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

// It also catches a member that comes back long afterwards, for as long as it has a pod.
std::optional<Step> FenceRetired(const Observed& observed) {
  for (const Retiree& retiree : observed.state->retired) {
    const Report* report = Find(observed.reports, retiree.member.name);
    if (report == nullptr || report->cluster_id != retiree.cluster_id) continue;
    const bool runs =
        report->state == MemberState::kServing || report->state == MemberState::kStarting;
    Fence step{retiree.member.name, retiree.cluster_id};
    if (runs && IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

// A pod is stopped once what it says is recorded, so the record must outlast it.
std::optional<Step> SurveyRetired(const Observed& observed) {
  if (!IsFencedOff(*observed.state)) return std::nullopt;
  State state = *observed.state;
  const std::vector<const Retiree*> rivals = Choose(observed).rivals;
  for (size_t i = 0; i < state.retired.size(); ++i) {
    Retiree& retiree = state.retired[i];
    if (!IsCandidate(state, retiree)) continue;
    const Report* report = Find(observed.reports, retiree.member.name);
    // A stalled member holds its data and may come back, so only a person goes on without it.
    const bool silent =
        report == nullptr ||
        (report->stalled() && Running(state, RequestType::kRecoverQuorum) != nullptr);
    const bool missed = silent && std::ranges::count(rivals, &observed.state->retired[i]) > 0;
    if (!missed) retiree.silent_since.reset();
    if (missed && !retiree.silent_since) retiree.silent_since = observed.now;
    if (report == nullptr) continue;
    if (const auto notice = Examine(observed, *report, retiree)) return SaveState{state, notice};
  }
  if (state == *observed.state) return std::nullopt;
  return SaveState{state};
}

std::optional<Step> StopRetiredPods(const Observed& observed) {
  const std::vector<const Retiree*> contenders = Contenders(observed);
  for (const auto& [name, pod] : observed.aside.pods) {
    if (pod.terminating || IsSuccessor(*observed.state, name)) continue;
    const bool needed = std::ranges::count(contenders, FindRetiree(*observed.state, name)) > 0;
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
  for (const Retiree* retiree : Contenders(observed)) {
    const Member& member = retiree->member;
    const Claim* claim = Find(observed.aside.claims, member.name);
    if (claim == nullptr || claim->terminating || observed.aside.pods.contains(member.name))
      continue;
    const std::string secret = MemberSecretName(member.name);
    Step step = StartPod{
        .member = member, .placement = {.pinned = true, .despite_cordon = true}, .retired = true};
    if (!IsCurrent(observed.secrets, secret)) step = Provide{Part::kMemberSecret, secret, member};
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

// In the end the label on its claim is all that is left of a retired member.
std::optional<Step> ForgetRetired(const Observed& observed) {
  for (const Retiree& retiree : observed.state->retired) {
    const std::string& name = retiree.member.name;
    const Claim* claim = Find(observed.aside.claims, name);
    const bool marked =
        claim == nullptr || (claim->retired && (!retiree.discarded || !claim->kept.empty()));
    const bool of_this_cluster = retiree.cluster_id == observed.state->cluster_id;
    if (!marked || of_this_cluster || observed.aside.pods.contains(name)) continue;
    if (const Object* secret = Find(observed.secrets, MemberSecretName(name))) {
      Delete step{ObjectKind::kSecret, MemberSecretName(name), secret->uid};
      if (!secret->terminating && IsDue(observed, step)) return step;
      continue;
    }
    State state = *observed.state;
    std::erase(state.retired, retiree);
    return SaveState{.state = state, .irrevocable = true};
  }
  return std::nullopt;
}

}  // namespace quorate::plan

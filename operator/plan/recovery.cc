// Recovery from lost quorum, and restores in place. Both found a successor on one new member, under
// a new cluster id, and then put it in the old cluster's place with a single write of the state.
//
// A recovery retires the old members first, so that what they hold is final when one is chosen. A
// restore retires them last, so that one that is refused has touched nothing; see restore.h.
#include <fmt/format.h>

#include <algorithm>

#include "operator/plan/backoff.h"
#include "operator/plan/copying.h"
#include "operator/plan/edits.h"
#include "operator/plan/health.h"
#include "operator/plan/kept_pvcs.h"
#include "operator/plan/loss.h"
#include "operator/plan/quorum_loss.h"
#include "operator/plan/requests.h"
#include "operator/plan/restore.h"
#include "operator/plan/retirement.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// After so many, the person who waits for a recovery is told that it has failed.
constexpr int kMostRequestedAttempts = 4;

// ---- Beginning

// The person who asks has seen who is silent or stalled, so those are not waited for.
void StopAwaitingSilent(State& state, const Observed& observed) {
  for (RetiredMember& retired_member : state.retired) {
    const std::string& name = retired_member.member.name;
    if (observed.reports.contains(name) && !HasStalledDisk(observed, name)) continue;
    retired_member.silent_since = observed.now - observed.cluster.spec.unreachable_for;
  }
}

std::string WhyQuorumIsNotLost(const Observed& observed) {
  const std::optional<Wait> outage = Outage(observed);
  if (!outage) return "the cluster has not lost its quorum; nothing was changed";
  return "the cluster may still have its quorum, so nothing was changed: " + outage->message;
}

Step BeginRequestedRecovery(const Observed& observed, const Request& request) {
  State state = *observed.state;
  if (IsFencedOff(state)) {
    state.recovery->needs_survivor = false;
    state.attempts = {};
  } else {
    const std::optional<QuorumLoss> loss = AssessQuorumLoss(observed);
    if (!loss) return RefuseRequest(observed, state, request, WhyQuorumIsNotLost(observed));
    if (loss->command.empty()) return RefuseRequest(observed, state, request, loss->at_risk);
    RetireMembers(state, observed);
    // The report promised a survivor's data, so the archive alone takes a second request.
    state.recovery = Recovery{"QuorateOperation " + request.name, observed.now,
                              /*needs_survivor=*/!loss->survivors.empty()};
  }
  StopAwaitingSilent(state, observed);
  return Irrevocably(BeginRequest(observed, state, request));
}

// ---- The successor

Step PlanSuccessor(const Observed& observed) {
  if (const std::optional<Wait> wait = BackingOff(observed)) return *wait;
  State state = *observed.state;
  const Member seed_member{.name = MemberName(observed.cluster, state.next_number++),
                           .id = MemberId{FreshId(observed, 0)},
                           .slot = 1};
  state.recovery->successor = Successor{.cluster_id = ClusterId{FreshId(observed, 1)},
                                        .seed_member = seed_member,
                                        .planned_at = observed.now,
                                        .tentative = RunningRestore(state) != nullptr};
  if (RunningRestore(state) != nullptr) ++state.recovery->restore.seed_members;
  return SaveState{state};
}

// The successor as the rules for objects and for losses would see a new cluster.
Observed AsNewCluster(const Observed& observed, const Successor& successor) {
  Observed view = LookAside(observed);
  view.state->cluster_id = successor.cluster_id;
  view.state->members = {successor.seed_member};
  view.state->operation = Operation{.progressed_at = successor.planned_at};
  return view;
}

std::optional<std::string> WhySeedMemberIsLost(const Observed& view, const Member& seed_member) {
  const Report* report = ReportFrom(view, seed_member.id);
  if (report != nullptr && !AwaitsAdmission(view, seed_member))
    return Ailment(view, seed_member.name);
  return CannotJoin(view, seed_member);
}

Step ReplaceSeedMember(const Observed& observed, const std::string& why) {
  State state = *observed.state;
  DiscardSuccessor(state);
  CountFailedMember(state, observed.now, why);
  return Irrevocably({state, Event{"MemberDismissed", why, /*warning=*/true}});
}

// A person who asks for a recovery gets an answer: the survivor's data if the archive cannot be
// copied, or else a failure. The recovery itself cannot be called off, and goes on trying.
Step CopyOnRequest(const Observed& observed, RestoreSeed restore) {
  const std::optional<SeedRestore>& last = observed.reports.at(restore.seed_member.name).refounding;
  const int attempts = observed.state->attempts.count;
  const bool refused = last && last->refused && attempts > 0;
  const bool skips_archive = refused && restore.survivor && restore.source.archive;
  if ((refused && !skips_archive) || (last && attempts >= kMostRequestedAttempts)) {
    return EndRequest(observed, *observed.state, Outcome::kFailed,
                      fmt::format("{}. The operator keeps trying; to choose a timeline or an "
                                  "earlier point, restore instead",
                                  last->failure));
  }
  std::string& archive_failure = restore.state.recovery->successor->archive_failure;
  if (skips_archive) {
    if (archive_failure.empty()) archive_failure = last->failure;
    restore.source.archive.reset();
  } else {
    archive_failure.clear();
  }
  return TryRestoreSeed(observed, restore);
}

// Nobody has agreed to lose what only the archive holds.
Step CopyByPolicy(const Observed& observed, RestoreSeed restore) {
  restore.require_archive = restore.survivor && restore.source.archive;
  restore.state.recovery->successor->archive_failure.clear();
  Step step = TryRestoreSeed(observed, restore);
  auto* wait = std::get_if<Wait>(&step);
  if (wait != nullptr && restore.require_archive) wait->message += WithoutArchiveAdvice(observed);
  return step;
}

Step CopyForRecovery(const Observed& observed) {
  const Choice choice = Choose(observed);
  if (!choice.awaited.empty()) {
    return Wait{"AwaitingSurvivor",
                fmt::format("{}, and may hold the newest writes. It is waited for until it has "
                            "been silent for {}; to go on without it, run `{}`",
                            Ailment(LookAside(observed), choice.awaited.front()->member.name),
                            FormatDuration(observed.cluster.spec.unreachable_for),
                            RecoverCommand(observed))};
  }
  RestoreSeed restore = FromOwnArchive(observed, {});
  if (choice.survivor != nullptr) {
    const Member& member = choice.survivor->member;
    restore.state.recovery->successor->given_survivor = true;
    restore.survivor = ConfigMember{.id = member.id,
                                    .name = member.name,
                                    .incarnation = observed.reports.at(member.name).incarnation};
  } else if (!restore.source.archive) {
    return Wait{"NothingToRecover",
                "no old member with data answers, and there is no spec.backup; bring one back"};
  } else if (observed.state->recovery->needs_survivor) {
    return Wait{"NoSurvivor", fmt::format("no old member with data answers; bring one back, or "
                                          "go on from the archive with `{}`",
                                          RecoverCommand(observed))};
  }
  const bool requested = Running(*observed.state, RequestType::kRecoverQuorum) != nullptr;
  return requested ? CopyOnRequest(observed, restore) : CopyByPolicy(observed, restore);
}

// ---- The switch

// The founder of a restore starts again with spec.backup, while the old cluster still serves.
std::optional<Step> ConfirmSuccessor(const Observed& observed, const Report& report) {
  const Successor& successor = *SuccessorOf(*observed.state);
  if (successor.tentative) {
    State state = *observed.state;
    state.recovery->successor->tentative = false;
    ReachStage(state, RestoreStage::kSwitching, observed.now);
    return Irrevocably({state, Event{"Copied", DescribeOrigin(*report.origin)}});
  }
  const std::string& name = successor.seed_member.name;
  const Pod& pod = observed.aside.pods.at(name);
  if (!pod.tentative) return std::nullopt;
  if (!pod.terminating) return Delete{ObjectKind::kPod, name, pod.uid};
  return Wait{"MemberStarting", fmt::format("the pod of {} is being replaced", name)};
}

Step SwitchToSuccessor(const Observed& observed, const Report& report) {
  State state = *observed.state;
  const bool restoring = RunningRestore(state) != nullptr;
  const RetiredMember* survivor = restoring ? nullptr : Choose(observed).survivor;
  // Without a survivor, the data may be of an earlier cluster id, whose log does not compare.
  if (survivor != nullptr &&
      (!SuccessorOf(state)->given_survivor || IsNewer(*survivor->end, report.origin->point))) {
    return ReplaceSeedMember(
        observed, fmt::format("{} has come back, and may have newer data", survivor->member.name));
  }
  // A founder of version 0.1 ignores require_archive, and only remarks on what it has done.
  const Origin& origin = *report.origin;
  if (report.first_format && Running(state) == nullptr && !origin.remark.empty()) {
    return Wait{"SourceUnavailable", DescribeOrigin(origin) + WithoutArchiveAdvice(observed)};
  }
  RetireMembers(state, observed);
  RememberFormerId(state, state.cluster_id);
  const Recovery recovery = *std::exchange(state.recovery, std::nullopt);
  Member seed_member = recovery.successor->seed_member;
  seed_member.phase = MemberPhase::kVoter;
  seed_member.voted = true;
  state.cluster_id = recovery.successor->cluster_id;
  state.members = {seed_member};
  state.config_index = report.configuration.index;
  state.origin = origin;
  if (const std::string& failure = recovery.successor->archive_failure;
      !failure.empty() && origin.kind == OriginKind::kSurvivor) {
    state.origin->remark = "the archive may be newer, but could not be copied: " + failure;
  }
  TakeAncestry(state, report);
  state.attempts = {};
  state.source_moved_to = 0;
  state.operation = Operation{
      .kind = restoring ? OperationKind::kRestore : OperationKind::kRecoverQuorum,
      .reason = recovery.reason,
      .started_at = recovery.started_at,
      .progressed_at = observed.now,
      .steps = {{Action::kBootstrap, seed_member.name, state.config_index, {seed_member.name}}}};
  return Irrevocably(
      {state, Event{"Refounded",
                    fmt::format("{} has founded cluster {}; {}", seed_member.name,
                                Hex(Raw(state.cluster_id)), DescribeOrigin(*state.origin)),
                    /*warning=*/true}});
}

// The cause may come to light only after a policy has begun the recovery.
std::optional<Step> AwaitRequest(const Observed& observed) {
  const State& state = *observed.state;
  if (RunningRestore(state) != nullptr || Running(state, RequestType::kRecoverQuorum) != nullptr) {
    return std::nullopt;
  }
  const std::optional<std::string> why = WhyRecoveryNeedsAPerson(observed);
  if (!why) return std::nullopt;
  return Wait{"AwaitingRequest",
              fmt::format("{}. So the recovery may lose more than its policy allows; see "
                          "status.keptClaims, and to go on all the same, run `{}`",
                          *why, RecoverCommand(observed))};
}

Step AdvanceRecovery(const Observed& observed) {
  if (std::optional<Step> wait = AwaitRequest(observed)) return *wait;
  const Successor* successor = SuccessorOf(*observed.state);
  if (successor == nullptr) return PlanSuccessor(observed);
  const Member& seed_member = successor->seed_member;
  const Observed view = AsNewCluster(observed, *successor);
  const Report* leader = Leader(view);
  if (leader != nullptr && leader->origin) {
    if (std::optional<Step> step = ConfirmSuccessor(observed, *leader)) return *step;
    return SwitchToSuccessor(observed, *leader);
  }

  const Report* serving = ServingReport(view, seed_member.id);
  const Report* report = ReportFrom(view, seed_member.id);
  const bool stalled_briefly = report != nullptr && report->stalled() &&
                               report->stalled_for < observed.cluster.spec.unreachable_for;
  if ((serving != nullptr && serving->origin) || stalled_briefly) {
    return Wait{"MemberStarting", Ailment(view, seed_member.name)};
  }
  if (const auto why = WhySeedMemberIsLost(view, seed_member))
    return ReplaceSeedMember(observed, *why);
  if (std::optional<Step> step = RunMembers(view)) return *step;
  if (report == nullptr || report->state != MemberState::kBlank) {
    return Wait{"MemberStarting", Ailment(view, seed_member.name)};
  }
  if (const std::optional<Wait> copying = Copying(observed, seed_member.name)) return *copying;
  if (RunningRestore(*observed.state) != nullptr) return CopyForRestore(observed, *report);
  return CopyForRecovery(observed);
}

}  // namespace

// These two wait for nothing but another restore. Other work may be stuck, and a request that lay
// in wait for it would strike unannounced.
std::optional<Step> TakeUpRecoveryRequest(const Observed& observed) {
  for (const Request& request : observed.requests) {
    const bool restore = request.type == RequestType::kRestore;
    if (!restore && request.type != RequestType::kRecoverQuorum) continue;
    if (FindTaken(*observed.state, request.uid) != nullptr) continue;
    if (request.cluster_id != observed.state->cluster_id) {
      return RefuseOtherCluster(observed, request);
    }
    if (observed.state->recovery && RunningRestore(*observed.state) != nullptr) continue;
    return restore ? BeginRestore(observed, request) : BeginRequestedRecovery(observed, request);
  }
  return std::nullopt;
}

std::optional<Step> BeginRecoveryByPolicy(const Observed& observed) {
  const Spec& spec = observed.cluster.spec;
  if (spec.quorum_loss == QuorumLossPolicy::kManual || observed.state->recovery)
    return std::nullopt;
  const std::optional<QuorumLoss> loss = AssessQuorumLoss(observed);
  if (!loss || !loss->proven || WhyNoAutomaticRecovery(observed)) return std::nullopt;
  const bool needs_survivor = spec.quorum_loss == QuorumLossPolicy::kFromSurvivor || !spec.backup;
  if (needs_survivor && loss->survivors.empty()) return std::nullopt;

  std::vector<std::string> proof;
  for (const MissingMember& lost : loss->lost) proof.push_back(lost.reason);
  const std::string reason = fmt::format("quorum is lost for good: {}", fmt::join(proof, "; "));
  State state = *observed.state;
  if (Running(state) != nullptr)
    state = EndRequest(observed, state, Outcome::kFailed, reason).state;
  RetireMembers(state, observed);
  state.recovery = Recovery{reason, observed.now, needs_survivor};
  return Irrevocably({state, Event{"RecoverQuorum",
                                   fmt::format("{}. Under the policy {}, {}", reason,
                                               Name(spec.quorum_loss), loss->at_risk),
                                   /*warning=*/true}});
}

std::optional<Step> SuperviseRestore(const Observed& observed) {
  if (!observed.state->recovery || RunningRestore(*observed.state) == nullptr) return std::nullopt;
  if (std::optional<Step> step = AbandonRestoreIfDue(observed, AdvanceRecovery(observed)))
    return step;
  return RecordRestoreProgress(observed);
}

// While a restore waits, the live cluster is kept in repair by the rules that follow.
std::optional<Step> FoundSuccessor(const Observed& observed) {
  if (!observed.state->recovery) return std::nullopt;
  Step step = AdvanceRecovery(observed);
  const bool waits = !IsAct(step) || !IsDue(observed, step);
  if (waits && Leader(observed) != nullptr) return std::nullopt;
  return step;
}

std::optional<Step> FinishRecoveryRequest(const Observed& observed) {
  const State& state = *observed.state;
  if (state.recovery) return AdvanceRecovery(observed);
  if (RunningRestore(state) == nullptr && Running(state, RequestType::kRecoverQuorum) == nullptr) {
    return std::nullopt;
  }
  return EndRequest(observed, state, Outcome::kSucceeded, DescribeOrigin(*state.origin));
}

}  // namespace quorate::plan

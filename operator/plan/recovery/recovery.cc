#include "operator/plan/recovery/recovery.h"

#include <fmt/format.h>

#include <utility>

#include "operator/plan/busy_state.h"
#include "operator/plan/following/role.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/membership/backoff.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/objects/kept_pvcs.h"
#include "operator/plan/objects/objects.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/health.h"
#include "operator/plan/recovery/quorum_loss.h"
#include "operator/plan/recovery/restore.h"
#include "operator/plan/recovery/retired_members.h"
#include "operator/plan/recovery/seed_copy.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// After this many attempts, the person who asked for a recovery is told that it has failed.
constexpr int kMaxRequestedAttempts = 4;

// ---- Beginning

// The person who asks has seen which members are silent or stalled, so those are not waited for.
void StopAwaitingSilent(State& state, const Observed& observed) {
  for (RetiredMember& retired_member : state.retired) {
    const std::string& name = retired_member.member.name;
    if (observed.reports.contains(name) && !HasStalledDisk(observed, name)) continue;
    retired_member.silent_since = observed.now - observed.cluster.spec.unreachable_for;
  }
}

std::string WhyQuorumIsNotLost(const WithState& cluster) {
  const std::optional<Wait> outage = Outage(cluster);
  if (!outage) return "the cluster has not lost its quorum; nothing was changed";
  return "the cluster may still have its quorum, so nothing was changed: " + outage->message;
}

Step BeginRequestedRecovery(const WithState& cluster, const Request& request) {
  State state = cluster.state();
  if (IsFencedOff(state)) {
    state.recovery->needs_survivor = false;
    state.attempts = {};
  } else {
    const std::optional<QuorumLoss> loss = AssessQuorumLoss(cluster);
    if (!loss) return RefuseRequest(cluster, state, request, WhyQuorumIsNotLost(cluster));
    if (loss->command.empty()) return RefuseRequest(cluster, state, request, loss->at_risk);
    RetireMembers(state, cluster);
    // The status promised a survivor's data, so using only the archive takes a second request.
    state.recovery = Recovery{"QuorateOperation " + request.name, cluster.now(),
                              /*needs_survivor=*/!loss->survivors.empty()};
  }
  StopAwaitingSilent(state, cluster);
  return AfterLiveRead(BeginRequest(cluster, state, request));
}

// ---- The new cluster

Step PlanNewCluster(const WithState& cluster) {
  if (const std::optional<Wait> wait = BackingOff(cluster)) return *wait;
  State state = cluster.state();
  const Member seed_member{.name = MemberName(cluster.resource(), state.next_number++),
                           .id = MemberId{FreshId(cluster, 0)},
                           .slot = 1};
  state.recovery->new_cluster = NewCluster{.cluster_id = ClusterId{FreshId(cluster, 1)},
                                           .seed_member = seed_member,
                                           .planned_at = cluster.now(),
                                           .tentative = RunningRestore(state) != nullptr};
  state.recovery->new_cluster->standby = RecoversAsStandby(cluster);
  if (RunningRestore(state) != nullptr) ++state.recovery->restore.seed_members;
  return SaveState{state};
}

// The new cluster as the rules for objects and the queries for losses would see it. This state is
// never saved. Its operation only makes the seed member's time limit count from `planned_at`.
Hypothetical ViewOfNewCluster(const WithState& cluster, const NewCluster& new_cluster) {
  State state = BusyState::Supersede(cluster.state(), {.progressed_at = new_cluster.planned_at},
                                     cluster.now());
  state.cluster_id = new_cluster.cluster_id;
  state.members = {new_cluster.seed_member};
  return {InactiveOnly(cluster), state};
}

std::optional<std::string> WhySeedMemberIsLost(const WithState& view, const Member& seed_member) {
  const Report* report = ReportFrom(view, seed_member.id);
  if (report != nullptr && !AwaitsAdmission(view, seed_member)) {
    return UnhealthyReason(view, seed_member.name);
  }
  return CannotJoin(view, seed_member);
}

Step ReplaceSeedMember(const WithState& cluster, const std::string& why) {
  State state = cluster.state();
  DiscardNewCluster(state);
  CountFailedMember(state, cluster.now(), why);
  return AfterLiveRead({state, Event{"MemberDismissed", why, /*warning=*/true}});
}

// A requested recovery always gets an outcome: the survivor's data if the archive cannot be copied,
// or else a failure. The recovery itself cannot be cancelled, and keeps trying.
Step CopyOnRequest(const WithState& cluster, RestoreSeed restore) {
  const std::optional<SeedRestoreProgress>& last =
      cluster.reports().at(restore.seed_member.name).seed_restore;
  const int attempts = cluster.state().attempts.count;
  const bool refused = last && last->refused && attempts > 0;
  const bool skips_archive = refused && restore.survivor && restore.source.archive;
  if ((refused && !skips_archive) || (last && attempts >= kMaxRequestedAttempts)) {
    return EndRequest(cluster, cluster.state(), Outcome::kFailed,
                      fmt::format("{}. The operator keeps trying; to choose a timeline or an "
                                  "earlier point, restore instead",
                                  last->failure));
  }
  std::string& archive_failure = restore.state.recovery->new_cluster->archive_failure;
  if (skips_archive) {
    if (archive_failure.empty()) archive_failure = last->failure;
    restore.source.archive.reset();
  } else {
    archive_failure.clear();
  }
  return TryRestoreSeed(cluster, restore);
}

// Nobody has agreed to lose the writes that only the archive holds.
Step CopyByPolicy(const WithState& cluster, RestoreSeed restore) {
  restore.require_archive = restore.survivor && restore.source.archive;
  restore.state.recovery->new_cluster->archive_failure.clear();
  Step step = TryRestoreSeed(cluster, restore);
  auto* wait = std::get_if<Wait>(&step);
  if (wait != nullptr && restore.require_archive) {
    wait->message += WithoutArchiveAdvice(cluster.resource(), cluster.state());
  }
  return step;
}

Step CopyForRecovery(const WithState& cluster) {
  const SurvivorChoice choice = ChooseSurvivor(cluster);
  if (!choice.awaited.empty()) {
    return Wait{
        "AwaitingSurvivor",
        fmt::format("{}, and may hold the newest writes. The recovery waits until it has been "
                    "silent for {}; to go on without it, run `{}`",
                    UnhealthyReason(InactiveOnly(cluster), choice.awaited.front()->member.name),
                    FormatDuration(cluster.spec().unreachable_for),
                    RecoverCommand(cluster.resource(), cluster.state()))};
  }
  RestoreSeed restore = FromOwnArchive(cluster, {});
  if (choice.survivor != nullptr) {
    const Member& member = choice.survivor->member;
    restore.state.recovery->new_cluster->given_survivor = true;
    restore.survivor = ConfigMember{.id = member.id,
                                    .name = member.name,
                                    .incarnation = cluster.reports().at(member.name).incarnation};
  } else if (!restore.source.archive) {
    return Wait{"NothingToRecover",
                "no old member with data responds, and there is no spec.backup; bring one back"};
  } else if (cluster.state().recovery->needs_survivor) {
    return Wait{
        "NoSurvivor",
        fmt::format(
            "no old member with data responds; bring one back, or go on from the archive with `{}`",
            RecoverCommand(cluster.resource(), cluster.state()))};
  }
  const bool requested = RunningRequest(cluster.state(), RequestType::kRecoverQuorum) != nullptr;
  return requested ? CopyOnRequest(cluster, restore) : CopyByPolicy(cluster, restore);
}

Step BootstrapStandby(const WithState& cluster, const Report& report) {
  State state = cluster.state();
  NewCluster& new_cluster = *state.recovery->new_cluster;
  Member& seed_member = new_cluster.seed_member;
  if (std::exchange(seed_member.phase, MemberPhase::kJoining) != MemberPhase::kJoining) {
    return SaveState{state};
  }
  return BootstrapSeed{{seed_member.id, seed_member.name, /*voter=*/true, report.incarnation},
                       new_cluster.cluster_id};
}

// ---- The switch

// The seed member of a restore is restarted with spec.backup, while the old cluster still serves.
std::optional<Step> ConfirmNewCluster(const WithState& cluster, const Report& report) {
  const NewCluster& new_cluster = *NewClusterOf(cluster.state());
  if (new_cluster.tentative) {
    State state = cluster.state();
    state.recovery->new_cluster->tentative = false;
    ReachStage(state, RestoreStage::kSwitching, cluster.now());
    return AfterLiveRead({state, Event{"Copied", DescribeOrigin(*report.origin)}});
  }
  const std::string& name = new_cluster.seed_member.name;
  const Pod& pod = cluster.inactive().pods.at(name);
  if (!pod.tentative) return std::nullopt;
  if (!pod.terminating) return Delete{ObjectKind::kPod, name, pod.uid};
  return Wait{"MemberStarting", fmt::format("the pod of {} is being replaced", name)};
}

Step SwitchToNewCluster(const WithState& cluster, const Report& report) {
  State state = cluster.state();
  const bool restoring = RunningRestore(state) != nullptr;
  const bool standby = NewClusterOf(state)->standby;
  const RetiredMember* survivor = restoring || standby ? nullptr : ChooseSurvivor(cluster).survivor;
  // Without a survivor, the data may be of an earlier cluster id, whose log does not compare.
  if (survivor != nullptr &&
      (!NewClusterOf(state)->given_survivor || IsNewer(*survivor->end, report.origin->point))) {
    return ReplaceSeedMember(
        cluster, fmt::format("{} has come back, and may have newer data", survivor->member.name));
  }
  // A seed member of version 0.1 ignores require_archive, and only adds a remark to its origin.
  const Origin origin =
      standby ? Origin{OriginKind::kFollowed, Describe(*cluster.spec().follow)} : *report.origin;
  if (report.first_format && RunningRequest(state) == nullptr && !origin.remark.empty()) {
    return Wait{"SourceUnavailable",
                DescribeOrigin(origin) + WithoutArchiveAdvice(cluster.resource(), cluster.state())};
  }
  RetireMembers(state, cluster);
  RememberFormerId(state, state.cluster_id);
  const Recovery recovery = *std::exchange(state.recovery, std::nullopt);
  Member seed_member = recovery.new_cluster->seed_member;
  seed_member.phase = MemberPhase::kVoter;
  seed_member.voted = true;
  state.cluster_id = recovery.new_cluster->cluster_id;
  state.members = {seed_member};
  state.config_index = report.configuration.index;
  state.origin = origin;
  if (const std::string& failure = recovery.new_cluster->archive_failure;
      !failure.empty() && origin.kind == OriginKind::kSurvivor) {
    state.origin->remark = "the archive may be newer, but could not be copied: " + failure;
  }
  TakeAncestry(state, report);
  state.attempts = {};
  state.source_moved_to = 0;
  state.standby = standby;
  state.follow_generation = 0;
  const Operation regrowth{
      .kind = restoring ? OperationKind::kRestore : OperationKind::kRecoverQuorum,
      .reason = recovery.reason,
      .started_at = recovery.started_at,
      .progressed_at = cluster.now(),
      .steps = {{Action::kBootstrap, seed_member.name, state.config_index, {seed_member.name}}}};
  return AfterLiveRead(
      {BusyState::Supersede(state, regrowth, cluster.now()),
       Event{"Refounded",
             fmt::format("{} has bootstrapped cluster {}; {}", seed_member.name,
                         Hex(Raw(state.cluster_id)), DescribeOrigin(*state.origin)),
             /*warning=*/true}});
}

// The cause may come to light only after a policy has begun the recovery.
std::optional<Step> AwaitRequest(const WithState& cluster) {
  const State& state = cluster.state();
  if (RunningRestore(state) != nullptr ||
      RunningRequest(state, RequestType::kRecoverQuorum) != nullptr) {
    return std::nullopt;
  }
  const std::optional<std::string> why = WhyRecoveryNeedsAPerson(cluster);
  if (!why) return std::nullopt;
  return Wait{"AwaitingRequest",
              fmt::format("{}. So the recovery may lose more than its policy allows; see "
                          "status.keptClaims, and to recover anyway, run `{}`",
                          *why, RecoverCommand(cluster.resource(), cluster.state()))};
}

Step AdvanceRecovery(const WithState& cluster) {
  if (std::optional<Step> wait = AwaitRequest(cluster)) return *wait;
  const NewCluster* new_cluster = NewClusterOf(cluster.state());
  if (new_cluster == nullptr) return PlanNewCluster(cluster);
  if (new_cluster->standby != RecoversAsStandby(cluster)) {
    return ReplaceSeedMember(cluster, "spec.follow, or the cluster's role, has changed");
  }
  const auto is_bootstrapped = [&](const Report& report) {
    return new_cluster->standby ? report.follow.standby : report.origin.has_value();
  };
  const Member& seed_member = new_cluster->seed_member;
  const Hypothetical view = ViewOfNewCluster(cluster, *new_cluster);
  if (const std::optional<WithLeader> with_leader = IfLeader(view);
      with_leader && is_bootstrapped(with_leader->leader())) {
    if (std::optional<Step> step = ConfirmNewCluster(cluster, with_leader->leader())) return *step;
    return SwitchToNewCluster(cluster, with_leader->leader());
  }

  const Report* serving = ServingReport(view, seed_member.id);
  const Report* report = ReportFrom(view, seed_member.id);
  const bool stalled_briefly = report != nullptr && report->stalled() &&
                               report->stalled_for < cluster.spec().unreachable_for;
  if ((serving != nullptr && is_bootstrapped(*serving)) || stalled_briefly) {
    return Wait{"MemberStarting", UnhealthyReason(view, seed_member.name)};
  }
  if (const auto why = WhySeedMemberIsLost(view, seed_member)) {
    return ReplaceSeedMember(cluster, *why);
  }
  if (std::optional<Step> step = RunMembers(view)) return *step;
  if (report == nullptr || report->state != MemberState::kBlank) {
    return Wait{"MemberStarting", UnhealthyReason(view, seed_member.name)};
  }
  if (new_cluster->standby) return BootstrapStandby(cluster, *report);
  if (const std::optional<Wait> copying = Copying(cluster, seed_member.name)) return *copying;
  if (RunningRestore(cluster.state()) != nullptr) return CopyForRestore(cluster, *report);
  return CopyForRecovery(cluster);
}

}  // namespace

// A Restore or a RecoverQuorum waits only for another restore. Other work may be stuck, and a
// request that waited for it could run much later, when nobody expects it.
std::optional<Step> AcceptRecoveryRequest(const WithState& cluster) {
  for (const Request& request : cluster.observed().requests) {
    const bool restore = request.type == RequestType::kRestore;
    if (!restore && request.type != RequestType::kRecoverQuorum) continue;
    if (FindRequestRecord(cluster.state(), request.uid) != nullptr) continue;
    if (request.cluster_id != cluster.state().cluster_id) {
      return RefuseOtherCluster(cluster, request);
    }
    if (cluster.state().recovery && RunningRestore(cluster.state()) != nullptr) continue;
    return restore ? BeginRestore(cluster, request) : BeginRequestedRecovery(cluster, request);
  }
  return std::nullopt;
}

std::optional<Step> BeginRecoveryByPolicy(const WithState& cluster) {
  const Spec& spec = cluster.spec();
  if (spec.quorum_loss == QuorumLossPolicy::kManual || cluster.state().recovery) {
    return std::nullopt;
  }
  const std::optional<QuorumLoss> loss = AssessQuorumLoss(cluster);
  if (!loss || !loss->proven || WhyNoAutomaticRecovery(cluster)) return std::nullopt;
  const bool needs_survivor = spec.quorum_loss == QuorumLossPolicy::kFromSurvivor || !spec.backup;
  if (needs_survivor && loss->survivors.empty() && !RecoversAsStandby(cluster)) return std::nullopt;

  std::vector<std::string> proof;
  for (const MissingMember& lost : loss->lost) proof.push_back(lost.reason);
  const std::string reason = fmt::format("quorum is lost for good: {}", fmt::join(proof, "; "));
  State state = cluster.state();
  if (RunningRequest(state) != nullptr) {
    state = EndRequest(cluster, state, Outcome::kFailed, reason).state;
  }
  RetireMembers(state, cluster);
  state.recovery = Recovery{reason, cluster.now(), needs_survivor};
  return AfterLiveRead({state, Event{"RecoverQuorum",
                                     fmt::format("{}. Under the policy {}, {}", reason,
                                                 Name(spec.quorum_loss), loss->at_risk),
                                     /*warning=*/true}});
}

std::optional<Step> SuperviseRestore(const WithState& cluster) {
  if (!cluster.state().recovery || RunningRestore(cluster.state()) == nullptr) return std::nullopt;
  if (std::optional<Step> step = AbandonRestoreIfDue(cluster, AdvanceRecovery(cluster))) {
    return step;
  }
  return RecordRestoreProgress(cluster);
}

// While a restore waits, the live cluster is kept in repair by the rules that follow.
std::optional<Step> BootstrapNewCluster(const WithState& cluster) {
  if (!cluster.state().recovery) return std::nullopt;
  Step step = AdvanceRecovery(cluster);
  const bool waits = !IsAct(step) || !IsDue(cluster, step);
  if (waits && IfLeader(cluster)) return std::nullopt;
  return step;
}

std::optional<Step> FinishRecoveryRequest(const Idle& cluster) {
  const State& state = cluster.state();
  if (state.recovery) return AdvanceRecovery(cluster);
  if (RunningRestore(state) == nullptr &&
      RunningRequest(state, RequestType::kRecoverQuorum) == nullptr) {
    return std::nullopt;
  }
  return EndRequest(cluster, state, Outcome::kSucceeded, DescribeOrigin(*state.origin));
}

}  // namespace quorate::plan

#include "operator/plan/recovery/restore.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/following/role.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/health.h"
#include "operator/plan/recovery/quorum_loss.h"
#include "operator/plan/recovery/retired_members.h"
#include "operator/plan/recovery/seed_copy.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// Each attempt counts as progress, so without these limits the old cluster could stay read-only for
// ever.
constexpr int kMaxRestoreAttempts = 4;
constexpr int kMaxRestoreSeedMembers = 3;

constexpr std::chrono::seconds kMaxWaitForLastWrites(30);

const RestoreProgress& RestoreOf(const WithState& cluster) {
  return cluster.state().recovery->restore;
}

bool MayBeServing(const WithState& cluster) {
  const std::optional<Wait> outage = Outage(cluster);
  return !outage || (outage->reason != kQuorumLost && !AssessQuorumLoss(cluster));
}

// No voter is left that could accept a write, or upload one.
bool HasLostEveryVoter(const WithState& cluster) {
  const std::optional<QuorumLoss> loss = AssessQuorumLoss(cluster);
  return loss && loss->proven && loss->survivors.empty() && loss->silent.empty();
}

// ---- Giving up

std::optional<std::string> WhyTooLate(const WithState& cluster, const Request& request) {
  const std::chrono::seconds limit = cluster.spec().unreachable_for;
  if (!request.created_at || cluster.now() - *request.created_at <= limit) return std::nullopt;
  const std::optional<QuorumLoss> loss = AssessQuorumLoss(cluster);
  if (IsFencedOff(cluster.state()) || (loss && loss->proven)) return std::nullopt;
  return fmt::format(
      "it was created at {}, and could not begin within {} (unreachableFor): the operator's clock "
      "says {}. Create it again if you still want it",
      WriteTime(*request.created_at), FormatDuration(limit), WriteTime(cluster.now()));
}

// If the restore had replaced a recovery, that recovery continues.
Step AbandonRestore(const WithState& cluster, const std::string& why) {
  State state = cluster.state();
  DiscardNewCluster(state);
  state.recovery->restore = {};
  if (!IsFencedOff(state)) state.recovery.reset();
  return AfterLiveRead(
      EndRequest(cluster, state, Outcome::kRefused, why + "; nothing was changed"));
}

std::optional<std::string> WhyUnwanted(const WithState& cluster) {
  const NewCluster* new_cluster = NewClusterOf(cluster.state());
  if (new_cluster != nullptr && !new_cluster->tentative) return std::nullopt;
  const std::string& uid = RunningRestore(cluster.state())->request.uid;
  if (std::ranges::count(cluster.observed().requests, uid, &Request::uid) == 0) {
    return "the operation was deleted";
  }
  if (!cluster.spec().backup) return "spec.backup was removed";
  if (RecoversAsStandby(cluster)) return "the cluster has become a standby";
  return std::nullopt;
}

// Names writes that the old cluster may acknowledge, or has, and that the switch would discard.
std::optional<std::string> WhyWritesAreAtRisk(const WithState& cluster) {
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (!with_leader) return std::nullopt;
  for (const Member& member : cluster.state().members) {
    const Report* report = ServingReport(cluster, member.id);
    if (report == nullptr || !report->first_format) continue;
    return fmt::format(
        "{} runs version 0.1, which would acknowledge writes during the copy; set spec.image to a "
        "newer version, and restore once the cluster is Ready",
        member.name);
  }
  const RestoreProgress& progress = RestoreOf(cluster);
  if (progress.stage < RestoreStage::kShipping) return std::nullopt;
  if (!progress.read_only_revision) {
    return "the cluster has got its quorum back and takes writes; restore again if you still want "
           "to";
  }
  // A new leader may not have applied the last of the log yet.
  if (with_leader->leader().revision > *progress.read_only_revision ||
      (with_leader->leader().revision == *progress.read_only_revision &&
       with_leader->leader().read_only.empty())) {
    return "the cluster did not stay read-only; restore again if you still want to";
  }
  return std::nullopt;
}

std::string WhatIsAwaited(const WithState& cluster, const Step& next) {
  if (!cluster.observed().failed_steps.empty()) {
    return FirstFailure(cluster).message;
  }
  const PointCheck& check = cluster.observed().point_check;
  if (std::holds_alternative<FindPoint>(next) && !check.error.empty() &&
      check.request == RunningRestore(cluster.state())->request.uid) {
    return check.error;
  }
  if (const auto* wait = std::get_if<Wait>(&next)) return wait->message;
  return "the cluster was paused or hibernated, or the operator was blocked or not running";
}

// Without a quorum nothing is written that a late restore could discard.
std::optional<std::string> WhyStalled(const WithState& cluster, const Step& next) {
  const RestoreProgress& progress = RestoreOf(cluster);
  if (!progress.had_quorum && !MayBeServing(cluster)) return std::nullopt;
  if (progress.seed_members > kMaxRestoreSeedMembers) {
    return fmt::format("{} new members were lost in a row", kMaxRestoreSeedMembers);
  }
  const std::chrono::seconds limit = cluster.spec().unreachable_for;
  if (cluster.now() - progress.at <= limit) return std::nullopt;
  return fmt::format("it made no progress for {} (unreachableFor): {}", FormatDuration(limit),
                     WhatIsAwaited(cluster, next));
}

// ---- The stages before the copy

SaveState EnterStage(const WithState& cluster, RestoreStage stage,
                     std::optional<Event> event = {}) {
  State state = cluster.state();
  ReachStage(state, stage, cluster.now());
  return AfterLiveRead({state, std::move(event)});
}

Step CheckRestorePoint(const WithState& cluster, const RestoreSeed& restore) {
  const std::string& uid = RunningRestore(cluster.state())->request.uid;
  const PointCheck& check = cluster.observed().point_check;
  if (check.request == uid && check.refused) return AbandonRestore(cluster, check.error);
  if (check.request != uid || !check.error.empty()) {
    return FindPoint{restore.seed_member.name, uid, *restore.source.archive};
  }
  return EnterStage(cluster, RestoreStage::kStoppingWrites,
                    Event{"PointFound", "the archive has the point to restore"});
}

Step StopWrites(const WithState& cluster) {
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  const bool may_take_writes = RestoreOf(cluster).had_quorum || MayBeServing(cluster);
  const std::optional<Wait> outage = Outage(cluster);
  if (outage && may_take_writes && !HasLostEveryVoter(cluster)) {
    return Wait{"AwaitingLeader",
                "the cluster must be made read-only before the copy, but " + outage->message};
  }
  if (!with_leader) return EnterStage(cluster, RestoreStage::kCopying);
  if (with_leader->leader().read_only.empty()) {
    return SetReadOnly{with_leader->leader_name(), cluster.state().cluster_id,
                       fmt::format("QuorateOperation {} is restoring it",
                                   RunningRestore(cluster.state())->request.name)};
  }
  SaveState save =
      EnterStage(cluster, RestoreStage::kShipping,
                 Event{"ReadOnly",
                       fmt::format("the cluster is read-only at revision {} until the restore ends",
                                   with_leader->leader().revision)});
  save.state.recovery->restore.read_only_revision = with_leader->leader().revision;
  return save;
}

bool HasShippedAll(const Report& leader) {
  const BackupReport& backup = leader.backup;
  return !backup.windows.empty() && backup.windows.back().last.revision >= leader.revision &&
         backup.behind.count() == 0;
}

// Once the last writes are in the archive, another restore can undo this one.
Step AwaitLastWrites(const WithState& cluster) {
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  const int64_t revision = *RestoreOf(cluster).read_only_revision;
  if (with_leader && with_leader->leader().revision == revision &&
      HasShippedAll(with_leader->leader())) {
    return EnterStage(cluster, RestoreStage::kCopying);
  }
  const auto time_limit = std::min(kMaxWaitForLastWrites, cluster.spec().unreachable_for / 2);
  if (cluster.now() - RestoreOf(cluster).at < time_limit) {
    return Wait{"Shipping",
                fmt::format("the last writes, up to revision {}, are being uploaded to the bucket",
                            revision)};
  }
  std::string why =
      fmt::format("the last writes, up to revision {}, have not all reached the bucket", revision);
  if (with_leader && !with_leader->leader().backup.error.empty()) {
    why += ": " + with_leader->leader().backup.error;
  }
  if (RunningRestore(cluster.state())->request.point == RestorePoint()) {
    return AbandonRestore(cluster, why + ". To restore without them, name a revision or a time");
  }
  return EnterStage(
      cluster, RestoreStage::kCopying,
      Event{"NotShipped", why + ". Only the old volumes will hold them", /*warning=*/true});
}

}  // namespace

const RequestRecord* RunningRestore(const State& state) {
  return RunningRequest(state, RequestType::kRestore);
}

void ReachStage(State& state, RestoreStage stage, Time now) {
  RestoreProgress& progress = state.recovery->restore;
  progress.stage = std::max(progress.stage, stage);
  progress.at = now;
}

Step BeginRestore(const WithState& cluster, const Request& request) {
  State state = cluster.state();
  std::optional<std::string> why = WhyTooLate(cluster, request);
  if (!cluster.spec().backup) why = "the cluster has no spec.backup to restore from";
  if (RecoversAsStandby(cluster) || (state.standby && IfLeader(cluster))) {
    why =
        "the cluster is a standby, and a restore would make it a second primary; promote it "
        "first, or restore into a new cluster";
  }
  if (why) return RefuseRequest(cluster, state, request, *why + "; nothing was changed");
  if (state.recovery) {
    DiscardNewCluster(state);
  } else {
    state.recovery = Recovery{"QuorateOperation " + request.name, cluster.now()};
  }
  state.recovery->restore = {.at = cluster.now(), .had_quorum = MayBeServing(cluster)};
  return AfterLiveRead(BeginRequest(cluster, state, request));
}

std::optional<Step> AbandonRestoreIfDue(const WithState& cluster, const Step& next) {
  std::optional<std::string> why = WhyUnwanted(cluster);
  if (!why) why = WhyWritesAreAtRisk(cluster);
  if (!why) why = WhyStalled(cluster, next);
  if (!why) return std::nullopt;
  return AbandonRestore(cluster, *why);
}

// The seed member's progress changes in every pass, so it is saved only a few times within the time
// limit.
std::optional<Step> RecordRestoreProgress(const WithState& cluster) {
  State state = cluster.state();
  RestoreProgress& progress = state.recovery->restore;
  progress.had_quorum |= IfLeader(cluster).has_value();
  const NewCluster* new_cluster = NewClusterOf(state);
  const Report* seed_member =
      new_cluster ? Find(cluster.reports(), new_cluster->seed_member.name) : nullptr;
  const bool copying = seed_member != nullptr && seed_member->seed_restore &&
                       seed_member->seed_restore->failure.empty();
  if (copying && seed_member->seed_restore->progress != progress.copied &&
      cluster.now() - progress.at >= cluster.spec().unreachable_for / 10) {
    progress.copied = seed_member->seed_restore->progress;
    progress.at = cluster.now();
  }
  if (progress == RestoreOf(cluster)) return std::nullopt;
  return SaveState{state};
}

Step CopyForRestore(const WithState& cluster, const Report& seed_member) {
  const RestoreSeed restore =
      FromOwnArchive(cluster, RunningRestore(cluster.state())->request.point);
  if (!restore.source.archive) return AbandonRestore(cluster, "spec.backup was removed");
  if (const auto why = WhyNoTimeline(seed_member, restore.source.archive)) {
    return AbandonRestore(cluster, *why);
  }
  switch (RestoreOf(cluster).stage) {
    case RestoreStage::kStarting:
      return EnterStage(cluster, RestoreStage::kFindingPoint);
    case RestoreStage::kFindingPoint:
      return CheckRestorePoint(cluster, restore);
    case RestoreStage::kStoppingWrites:
      return StopWrites(cluster);
    case RestoreStage::kShipping:
      return AwaitLastWrites(cluster);
    case RestoreStage::kCopying:
    case RestoreStage::kSwitching:
      break;
  }
  const std::optional<SeedRestoreProgress>& last = seed_member.seed_restore;
  const bool exhausted = cluster.state().attempts.count >= kMaxRestoreAttempts;
  if (last && (last->refused || exhausted)) return AbandonRestore(cluster, last->failure);
  Step step = TryRestoreSeed(cluster, restore);
  if (!exhausted || !std::holds_alternative<RestoreSeed>(step)) return step;
  return AbandonRestore(cluster, fmt::format("{} did not finish the copy in {} attempts; see "
                                             "whether its pod was restarted for lack of memory",
                                             restore.seed_member.name, kMaxRestoreAttempts));
}

// This rule uses the leader's report, and not a record of what was asked. So it also works after
// the state was lost, and after a call that arrived late.
std::optional<Step> ResumeWrites(const WithState& cluster) {
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (!with_leader || with_leader->leader().read_only.empty()) return std::nullopt;
  const State& state = cluster.state();
  if (state.recovery && state.recovery->restore.stage >= RestoreStage::kStoppingWrites) {
    return std::nullopt;
  }
  return IfDue(cluster, SetReadOnly{with_leader->leader_name(), state.cluster_id, ""});
}

bool IsBeingRestored(const WithState& cluster) { return cluster.state().recovery.has_value(); }

}  // namespace quorate::plan

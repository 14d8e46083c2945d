#include "operator/plan/restore.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/copying.h"
#include "operator/plan/edits.h"
#include "operator/plan/health.h"
#include "operator/plan/quorum_loss.h"
#include "operator/plan/requests.h"
#include "operator/plan/retirement.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// Each attempt shows progress, so without these the old cluster could stay read-only for ever.
constexpr int kMostRestoreAttempts = 4;
constexpr int kMostRestoreSeedMembers = 3;

constexpr std::chrono::seconds kLongestWaitForTail(30);

const RestoreProgress& RestoreOf(const Observed& observed) {
  return observed.state->recovery->restore;
}

bool MayBeServing(const Observed& observed) {
  const std::optional<Wait> outage = Outage(observed);
  return !outage || (outage->reason != kQuorumLost && !AssessQuorumLoss(observed));
}

// No voter is left that could take a write, or ship one.
bool HasLostEveryVoter(const Observed& observed) {
  const std::optional<QuorumLoss> loss = AssessQuorumLoss(observed);
  return loss && loss->proven && loss->survivors.empty() && loss->silent.empty();
}

// ---- Giving up

std::optional<std::string> WhyTooLate(const Observed& observed, const Request& request) {
  const std::chrono::seconds limit = observed.cluster.spec.unreachable_for;
  if (!request.created_at || observed.now - *request.created_at <= limit) return std::nullopt;
  const std::optional<QuorumLoss> loss = AssessQuorumLoss(observed);
  if (IsFencedOff(*observed.state) || (loss && loss->proven)) return std::nullopt;
  return fmt::format(
      "it was created at {}, and could not begin within {} (unreachableFor): the operator's clock "
      "says {}. Create it again if you still want it",
      WriteTime(*request.created_at), FormatDuration(limit), WriteTime(observed.now));
}

// If it had taken the place of a recovery, that goes on.
Step AbandonRestore(const Observed& observed, const std::string& why) {
  State state = *observed.state;
  DiscardSuccessor(state);
  state.recovery->restore = {};
  if (!IsFencedOff(state)) state.recovery.reset();
  return Irrevocably(EndRequest(observed, state, Outcome::kRefused, why + "; nothing was changed"));
}

std::optional<std::string> WhyUnwanted(const Observed& observed) {
  const Successor* successor = SuccessorOf(*observed.state);
  if (successor != nullptr && !successor->tentative) return std::nullopt;
  const std::string& uid = RunningRestore(*observed.state)->request.uid;
  if (std::ranges::count(observed.requests, uid, &Request::uid) == 0) {
    return "the operation was deleted";
  }
  if (!observed.cluster.spec.backup) return "spec.backup was removed";
  return std::nullopt;
}

// Names writes that the old cluster may acknowledge, or has, and that the switch would discard.
std::optional<std::string> WhyWritesAreAtRisk(const Observed& observed) {
  const Report* leader = Leader(observed);
  if (leader == nullptr) return std::nullopt;
  for (const Member& member : observed.state->members) {
    const Report* report = ServingReport(observed, member.id);
    if (report == nullptr || !report->first_format) continue;
    return fmt::format(
        "{} runs version 0.1, which would acknowledge writes during the copy; set spec.image to a "
        "newer version, and restore once the cluster is Ready",
        member.name);
  }
  const RestoreProgress& progress = RestoreOf(observed);
  if (progress.stage < RestoreStage::kShipping) return std::nullopt;
  if (!progress.read_only_revision) {
    return "the cluster has got its quorum back and takes writes; restore again if you still want "
           "to";
  }
  // A new leader may not have applied the last of the log yet.
  if (leader->revision > *progress.read_only_revision ||
      (leader->revision == *progress.read_only_revision && leader->read_only.empty())) {
    return "the cluster did not stay read-only; restore again if you still want to";
  }
  return std::nullopt;
}

std::string WhatIsAwaited(const Observed& observed, const Step& next) {
  if (!observed.failed_steps.empty()) return FirstFailure(observed).message;
  const PointCheck& check = observed.point_check;
  if (std::holds_alternative<FindPoint>(next) && !check.error.empty() &&
      check.request == RunningRestore(*observed.state)->request.uid) {
    return check.error;
  }
  if (const auto* wait = std::get_if<Wait>(&next)) return wait->message;
  return "the cluster was paused or hibernated, or the operator was held up or not running";
}

// Without a quorum nothing is written that a late restore could discard.
std::optional<std::string> WhyStalled(const Observed& observed, const Step& next) {
  const RestoreProgress& progress = RestoreOf(observed);
  if (!progress.had_quorum && !MayBeServing(observed)) return std::nullopt;
  if (progress.seed_members > kMostRestoreSeedMembers) {
    return fmt::format("{} new members were lost in turn", kMostRestoreSeedMembers);
  }
  const std::chrono::seconds limit = observed.cluster.spec.unreachable_for;
  if (observed.now - progress.at <= limit) return std::nullopt;
  return fmt::format("it made no progress for {} (unreachableFor): {}", FormatDuration(limit),
                     WhatIsAwaited(observed, next));
}

// ---- The stages before the copy

SaveState EnterStage(const Observed& observed, RestoreStage stage,
                     std::optional<Event> event = {}) {
  State state = *observed.state;
  ReachStage(state, stage, observed.now);
  return Irrevocably({state, std::move(event)});
}

Step CheckPoint(const Observed& observed, const RestoreSeed& restore) {
  const std::string& uid = RunningRestore(*observed.state)->request.uid;
  const PointCheck& check = observed.point_check;
  if (check.request == uid && check.refused) return AbandonRestore(observed, check.error);
  if (check.request != uid || !check.error.empty()) {
    return FindPoint{restore.seed_member.name, uid, *restore.source.archive};
  }
  return EnterStage(observed, RestoreStage::kStoppingWrites,
                    Event{"PointFound", "the archive has the point to restore"});
}

Step StopWrites(const Observed& observed) {
  const Report* leader = Leader(observed);
  const bool may_take_writes = RestoreOf(observed).had_quorum || MayBeServing(observed);
  if (leader == nullptr && may_take_writes && !HasLostEveryVoter(observed)) {
    return Wait{"AwaitingLeader", "the cluster must be made read-only before the copy, but " +
                                      Outage(observed)->message};
  }
  if (leader == nullptr) return EnterStage(observed, RestoreStage::kCopying);
  if (leader->read_only.empty()) {
    return SetReadOnly{LeaderName(observed), observed.state->cluster_id,
                       fmt::format("QuorateOperation {} is restoring it",
                                   RunningRestore(*observed.state)->request.name)};
  }
  SaveState save =
      EnterStage(observed, RestoreStage::kShipping,
                 Event{"ReadOnly",
                       fmt::format("the cluster is read-only at revision {} until the restore ends",
                                   leader->revision)});
  save.state.recovery->restore.read_only_revision = leader->revision;
  return save;
}

bool HasShippedAll(const Report& leader) {
  const BackupReport& backup = leader.backup;
  return !backup.windows.empty() && backup.windows.back().last.revision >= leader.revision &&
         backup.behind.count() == 0;
}

// With the last writes in the archive, the restore can be undone by another.
Step AwaitTail(const Observed& observed) {
  const Report* leader = Leader(observed);
  const int64_t revision = *RestoreOf(observed).read_only_revision;
  if (leader != nullptr && leader->revision == revision && HasShippedAll(*leader)) {
    return EnterStage(observed, RestoreStage::kCopying);
  }
  const auto patience = std::min(kLongestWaitForTail, observed.cluster.spec.unreachable_for / 2);
  if (observed.now - RestoreOf(observed).at < patience) {
    return Wait{"Shipping",
                fmt::format("the last writes, up to revision {}, are on their way to the bucket",
                            revision)};
  }
  std::string why =
      fmt::format("the last writes, up to revision {}, have not all reached the bucket", revision);
  if (leader != nullptr && !leader->backup.error.empty()) why += ": " + leader->backup.error;
  if (RunningRestore(*observed.state)->request.point == RestorePoint()) {
    return AbandonRestore(observed, why + ". To restore without them, name a revision or a time");
  }
  return EnterStage(
      observed, RestoreStage::kCopying,
      Event{"NotShipped", why + ". Only the old volumes will hold them", /*warning=*/true});
}

}  // namespace

const TakenRequest* RunningRestore(const State& state) {
  return Running(state, RequestType::kRestore);
}

void ReachStage(State& state, RestoreStage stage, Time now) {
  RestoreProgress& progress = state.recovery->restore;
  progress.stage = std::max(progress.stage, stage);
  progress.at = now;
}

Step BeginRestore(const Observed& observed, const Request& request) {
  State state = *observed.state;
  std::optional<std::string> why = WhyTooLate(observed, request);
  if (!observed.cluster.spec.backup) why = "the cluster has no spec.backup to restore from";
  if (why) return RefuseRequest(observed, state, request, *why + "; nothing was changed");
  if (state.recovery) {
    DiscardSuccessor(state);
  } else {
    state.recovery = Recovery{"QuorateOperation " + request.name, observed.now};
  }
  state.recovery->restore = {.at = observed.now, .had_quorum = MayBeServing(observed)};
  return Irrevocably(BeginRequest(observed, state, request));
}

std::optional<Step> AbandonRestoreIfDue(const Observed& observed, const Step& next) {
  std::optional<std::string> why = WhyUnwanted(observed);
  if (!why) why = WhyWritesAreAtRisk(observed);
  if (!why) why = WhyStalled(observed, next);
  if (!why) return std::nullopt;
  return AbandonRestore(observed, *why);
}

// The founder's count changes at every look, and is recorded only a few times within the limit.
std::optional<Step> RecordRestoreProgress(const Observed& observed) {
  State state = *observed.state;
  RestoreProgress& progress = state.recovery->restore;
  progress.had_quorum |= Leader(observed) != nullptr;
  const Successor* successor = SuccessorOf(state);
  const Report* seed_member =
      successor ? Find(observed.reports, successor->seed_member.name) : nullptr;
  const bool copying =
      seed_member != nullptr && seed_member->refounding && seed_member->refounding->failure.empty();
  if (copying && seed_member->refounding->progress != progress.copied &&
      observed.now - progress.at >= observed.cluster.spec.unreachable_for / 10) {
    progress.copied = seed_member->refounding->progress;
    progress.at = observed.now;
  }
  if (progress == RestoreOf(observed)) return std::nullopt;
  return SaveState{state};
}

Step CopyForRestore(const Observed& observed, const Report& seed_member) {
  const RestoreSeed restore =
      FromOwnArchive(observed, RunningRestore(*observed.state)->request.point);
  if (!restore.source.archive) return AbandonRestore(observed, "spec.backup was removed");
  if (const auto why = WhyNoTimeline(seed_member, restore.source.archive)) {
    return AbandonRestore(observed, *why);
  }
  switch (RestoreOf(observed).stage) {
    case RestoreStage::kStarting:
      return EnterStage(observed, RestoreStage::kFindingPoint);
    case RestoreStage::kFindingPoint:
      return CheckPoint(observed, restore);
    case RestoreStage::kStoppingWrites:
      return StopWrites(observed);
    case RestoreStage::kShipping:
      return AwaitTail(observed);
    case RestoreStage::kCopying:
    case RestoreStage::kSwitching:
      break;
  }
  const std::optional<SeedRestore>& last = seed_member.refounding;
  const bool exhausted = observed.state->attempts.count >= kMostRestoreAttempts;
  if (last && (last->refused || exhausted)) return AbandonRestore(observed, last->failure);
  Step step = TryRestoreSeed(observed, restore);
  if (!exhausted || !std::holds_alternative<RestoreSeed>(step)) return step;
  return AbandonRestore(observed, fmt::format("{} did not finish the copy in {} attempts; see "
                                              "whether its pod was restarted for lack of memory",
                                              restore.seed_member.name, kMostRestoreAttempts));
}

// It goes by what the leader says, and not by a record of what was asked. So it also works after
// the state was lost, and after a call that arrived late.
std::optional<Step> ResumeWrites(const Observed& observed) {
  const Report* leader = Leader(observed);
  if (leader == nullptr || leader->read_only.empty()) return std::nullopt;
  const State& state = *observed.state;
  if (state.recovery && state.recovery->restore.stage >= RestoreStage::kStoppingWrites) {
    return std::nullopt;
  }
  return IfDue(observed, SetReadOnly{LeaderName(observed), state.cluster_id, ""});
}

}  // namespace quorate::plan

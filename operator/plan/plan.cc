// The operator's design. A pass goes through the tables below, and the first rule that returns a
// step wins. Between two tables stands a gate from views.h, which checks what the next table needs:
//
//   kObservedRules
//   a state?       no: CreateState
//   kStateRules
//   a leader?      no: wait, and say why
//   kLeaderRules
//   an operation?  yes: kBusyRules, then FinishOperation
//                  no:  kIdleRules, then Settled
//
// A rule takes the view of its table, so it does not compile in an earlier table. Within a table,
// the order is the priority, and a rule may rely on those above it having nothing to do.
#include "operator/plan/plan.h"

#include <fmt/format.h>

#include "operator/plan/access/accounts.h"
#include "operator/plan/access/certificates.h"
#include "operator/plan/access/quotas.h"
#include "operator/plan/backups.h"
#include "operator/plan/following/promotion.h"
#include "operator/plan/following/role.h"
#include "operator/plan/lifecycle/adopt_data.h"
#include "operator/plan/lifecycle/bootstrap.h"
#include "operator/plan/lifecycle/clock.h"
#include "operator/plan/lifecycle/deletion.h"
#include "operator/plan/lifecycle/hibernation.h"
#include "operator/plan/lifecycle/image.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/lifecycle/state.h"
#include "operator/plan/membership/alarms.h"
#include "operator/plan/membership/conf_changes.h"
#include "operator/plan/membership/member_requests.h"
#include "operator/plan/membership/moves.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/membership/rolling_restart.h"
#include "operator/plan/membership/running_operation.h"
#include "operator/plan/membership/scaling.h"
#include "operator/plan/membership/spread.h"
#include "operator/plan/membership/verification.h"
#include "operator/plan/objects/kept_pvcs.h"
#include "operator/plan/objects/monitoring.h"
#include "operator/plan/objects/objects.h"
#include "operator/plan/objects/proxies.h"
#include "operator/plan/objects/storage.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/health.h"
#include "operator/plan/recovery/ancestry.h"
#include "operator/plan/recovery/recovery.h"
#include "operator/plan/recovery/restore.h"
#include "operator/plan/recovery/retired_members.h"
#include "operator/plan/recovery/seed_copy.h"
#include "operator/plan/status/purpose.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// ---- Phase 1: the resource. There may be no state, and no member is asked.

constexpr Rule<Observed> kObservedRules[] = {
    // A PVC that may hold the only copy of some writes is labelled before anything can delete it.
    KeepPvcs,

    // Deletion, which must finish even if all else is broken.
    TearDownRetired,
    TearDown,
    DropFinalizer,

    // No state is created while the real one may still arrive, or cannot be read.
    AwaitRestoredData,
    StopOnUnreadableState,
};

// ---- Phase 2: with a state. Nothing here needs a quorum, because these rules bring it back.

constexpr Rule<WithState> kStateRules[] = {
    // The state catches up with the resource, the PVCs, the clock and the nodes.
    TakeOverData,
    AddFinalizer,
    AdoptPvcs,
    RememberImage,
    CopyImageToPvcs,
    CorrectFutureTimes,
    NoteMissingNodes,
    RecordRole,

    // Retired members are fenced before anything sends clients to the cluster that replaces them.
    SkipRetiredNames,
    MarkRetiredPvcs,
    FenceRetired,
    InspectRetired,

    // These come before any rule that can be stuck: a cluster must not stay read-only for ever.
    RecordAncestry,
    SuperviseRestore,
    ResumeWrites,

    // The Kubernetes objects that all members share, and the size of the volumes.
    EnsureCas,
    RotateTrustRoots,
    EnsureSharedObjects,
    RenewSecrets,
    EnsureDisruptionBudget,
    StopRetiredPods,  // A survivor loses its role label only once the PDB covers it without one.
    EnsurePodMonitor,
    EnsureProxies,
    GrowPvcs,

    // The members' pods and PVCs. A hibernated cluster stops here.
    Hibernate,
    Wake,
    AwaitSharedObjects,
    MarkPods,
    StopRemovedPods,
    RemountSource,
    RunMembers,
    StartSurvivors,
    RefreshPods,

    // The existing members now run. While one of these problems lasts, nothing more is done.
    StopWithoutCa,
    StopUntilPvcsAreKept,
    StopOnStrayPvc,

    // A new cluster: the first one, or one that a recovery or a restore puts in this one's place.
    BootstrapCluster,
    AcceptRecoveryRequest,
    BeginRecoveryByPolicy,
    BootstrapNewCluster,
    NoteSourceChange,

    // If members disagree on the configuration, no leader can be trusted.
    StopOnDisagreement,
};

// ---- Phase 3: with a leader, whether or not an operation is running.

// Runs a rule of the running operation before that operation's own table.
template <Rule<Busy> kRule>
std::optional<Step> WhileBusy(const WithLeader& cluster) {
  const std::optional<Busy> busy = IfBusy(cluster);
  return busy ? kRule(*busy) : std::nullopt;
}

constexpr Rule<WithLeader> kLeaderRules[] = {
    // The last membership change is verified. Every later rule sees a configuration that a majority
    // has confirmed, and a state that matches it.
    AwaitCommit,
    StopIfLeaderIsBehind,
    JoinLearner,
    WhileBusy<RetryIneffectiveChange>,
    WhileBusy<VerifyChange>,
    AwaitAgreement,
    FollowConfiguration,

    // Promotions, users, roles, alarms and cleanup. They need a quorum, and must not wait for a
    // repair.
    AcceptPromotion,
    PromoteOnRequest,
    EnsureRoot,
    EnsureDeclaredAccounts,
    SwitchAuth,
    EnsureQuotas,
    FinishWaking,
    ClearAlarms,
    MoveCorruptLeader,
    RetireKeptPvcs,
    DeleteUnusedData,
    ForgetRemovedMembers,
    ForgetRetired,
};

// ---- Phase 4, busy: the running operation. It is finished when no rule has anything left to do.

constexpr Rule<Busy> kBusyRules[] = {
    // Whether the operation still makes sense, and which new members it needs.
    CancelOperation,
    DismissNewMember,
    PlanNewMembers,

    // Its next membership change, or its next restart. There is only ever one at a time.
    RemoveUnwantedLearner,
    RemoveReplacedMember,
    PromoteLearner,
    AddLearner,
    RemoveSurplusVoter,
    RestartMember,
    AwaitBackoff,
};

// ---- Phase 4, idle: the next operation, most urgent first. Only these rules can begin one.

constexpr Rule<Idle> kIdleRules[] = {
    // The right number of voters, none of them lost or about to be.
    BeginLearnerRemoval,
    BeginShrink,
    BeginReplacement,
    BeginGrowth,
    BeginUrgentMove,

    // An imported cluster is complete, and the holders of its leases can come.
    StartImportedLeases,

    // QuorateOperations. The first rule accepts the next request, and the others carry it out.
    AcceptRequest,
    FinishRecoveryRequest,
    AwaitPromotion,
    RotateRootPassword,
    ReplaceOnRequest,
    MoveLeaderOnRequest,
    RestartOnRequest,

    // A CORRUPT alarm that names no member is for a person to resolve, with the requests above.
    StopOnCorruption,

    // A rolling restart does not wait for health, because a new spec may be what heals a member.
    BeginRestarts,

    // Only a cluster whose voters are all healthy deletes old data, or moves a member by choice.
    AwaitHealth,
    ExamineRemovedMembers,
    DeleteRemovedData,
    BeginMoveToNewVolume,
    AwaitVolumeExpansion,
    AwaitSpace,
    BeginSpread,

    // What else keeps the cluster from being Ready.
    AwaitSpareNode,
    AwaitCertificates,
    AwaitFollowing,
    AwaitProxies,
};

// ---- The path through the tables

template <typename View, size_t kCount>
std::optional<Step> FirstStep(const Rule<View> (&rules)[kCount], const View& view) {
  for (const Rule<View> rule : rules) {
    if (std::optional<Step> step = rule(view)) return step;
  }
  return std::nullopt;
}

Step Decide(const Idle& cluster) { return FirstStep(kIdleRules, cluster).value_or(Settled{}); }

Step Decide(const Busy& cluster) {
  if (std::optional<Step> step = FirstStep(kBusyRules, cluster)) return *std::move(step);
  return FinishOperation(cluster);
}

Step Decide(const WithLeader& cluster) {
  if (std::optional<Step> step = FirstStep(kLeaderRules, cluster)) return *std::move(step);
  return std::visit([](const auto& next) { return Decide(next); }, CheckOperation(cluster));
}

Step Decide(const WithoutLeader& cluster) { return WhyNoLeader(cluster); }

Step Decide(const WithState& cluster) {
  if (std::optional<Step> step = FirstStep(kStateRules, cluster)) return *std::move(step);
  return std::visit([](const auto& next) { return Decide(next); }, CheckLeader(cluster));
}

Step Decide(const WithoutState& cluster) { return CreateState(cluster); }

Step Decide(const Observed& observed) {
  if (std::optional<Step> step = FirstStep(kObservedRules, observed)) return *std::move(step);
  return std::visit([](const auto& next) { return Decide(next); }, CheckState(observed));
}

Step PlanCluster(const Observed& observed) {
  Step step = Decide(observed);
  if (auto* save = std::get_if<SaveState>(&step)) NoteStep(observed, *save);
  if (!IsAct(step)) return step;
  if (observed.cluster.spec.paused && !observed.cluster.deleting) {
    return Wait{"Paused", fmt::format("paused; set spec.paused to false to let the operator {}",
                                      DescribePurpose(observed, step))};
  }
  if (!IsDue(observed, step)) return FailureOf(observed, step);
  return step;
}

}  // namespace

Step Plan(const Observed& observed) { return WithBackups(observed, PlanCluster(observed)); }

bool NeedsLiveRead(const Step& step) {
  if (const auto* change = std::get_if<ChangeMembership>(&step)) {
    return change->change.action != Action::kAddLearner;
  }
  if (const auto* change = std::get_if<ChangeAccounts>(&step)) return IsDestructive(*change);
  if (const auto* save = std::get_if<SaveState>(&step)) {
    // A first state depends on which PVCs exist.
    return save->state.members.empty() || save->needs_live_read;
  }
  return std::holds_alternative<Delete>(step) || std::holds_alternative<BootstrapSeed>(step) ||
         std::holds_alternative<RestoreSeed>(step) || std::holds_alternative<SetFinalizer>(step) ||
         std::holds_alternative<SetReadOnly>(step);
}

}  // namespace quorate::plan

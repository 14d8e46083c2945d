#include "operator/plan/plan.h"

#include <fmt/core.h>

#include "operator/plan/accounts.h"
#include "operator/plan/backups.h"
#include "operator/plan/certificates.h"
#include "operator/plan/intention.h"
#include "operator/plan/requests.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// The first rule with something to say wins. Each may rely on those above it having been silent.
constexpr Rule kRules[] = {
    // What may be the last copy is labelled before anything can delete it.
    KeepPvcs,

    // The resource.
    TearDownRetired,
    TearDown,
    DropFinalizer,
    AwaitRestoredData,
    OpenState,
    TakeOverData,
    AddFinalizer,
    AdoptPvcs,
    RememberImage,
    CopyImageToPvcs,
    CorrectFutureTimes,
    NoteMissingNodes,

    // Retired members are shut out before anything leads clients to their successor.
    SkipRetiredNames,
    MarkRetiredPvcs,
    FenceRetired,
    SurveyRetired,

    // Nothing that can be stuck may hold these up.
    RecordAncestry,
    SuperviseRestore,
    ResumeWrites,

    // Its objects. These need no quorum, because they may be what brings it back.
    EnsureCas,
    RotateTrustRoots,
    EnsureSharedObjects,
    RenewSecrets,
    EnsureDisruptionBudget,
    StopRetiredPods,  // A survivor gives up its role only once the budget covers it without one.
    KeepPodMonitor,
    KeepProxies,
    GrowPvcs,
    Hibernate,
    Wake,
    HoldCreationUntilProvided,
    MarkPods,
    StopRemovedPods,
    RemountSnapshot,
    RunMembers,
    StartSurvivors,
    RefreshPods,

    // The members that exist are running. From here on, new ones are made.
    StopWithoutCa,
    StopUntilPvcsAreKept,
    StopOnStrayPvc,
    BootstrapCluster,

    // A new cluster in this one's place.
    TakeUpRecoveryRequest,
    BeginRecoveryByPolicy,
    FoundSuccessor,
    NoteSourceChange,

    // Nothing below happens unless the members can commit, and agree on who they are.
    StopOnDisagreement,
    AwaitLeader,
    StopOnOldData,
    JoinLearner,
    RetryIneffectiveChange,
    VerifyChange,
    AwaitAgreement,
    FollowConfiguration,

    // Chores that need a quorum, and must not wait for a repair.
    KeepRoot,
    KeepDeclaredAccounts,
    SwitchAuth,
    FinishWaking,
    ClearAlarms,
    UnseatCorruptLeader,
    RetireKeptPvcs,
    DeleteUnusedData,
    ForgetRemovedMembers,
    ForgetRetired,

    // The operation under way: first whether it still makes sense, then its next change.
    CallOffOperation,
    DismissJoiner,
    PlanJoiners,
    RemoveUnwantedLearner,
    RemoveReplacedMember,
    PromoteLearner,
    AddLearner,
    RemoveSurplusVoter,
    RestartMember,
    AwaitBackoff,
    FinishOperation,

    // The next operation.
    BeginLearnerRemoval,
    BeginShrink,
    BeginReplacement,
    BeginGrowth,
    BeginUrgentMove,

    // What a QuorateOperation asks for. The rules that carry one out come after this one.
    TakeUpRequest,
    FinishRecoveryRequest,
    RotateRootPassword,
    ReplaceOnRequest,
    MoveLeaderOnRequest,
    RestartOnRequest,
    StopOnCorruption,

    // A new spec may be what heals an unhealthy member.
    BeginRestarts,

    // Only a whole cluster gets this far.
    AwaitHealth,
    ExamineRemovedMembers,
    DeleteRemovedData,
    BeginMoveToNewVolume,
    AwaitGrowth,
    AwaitSpace,
    BeginSpread,
    AwaitSpareNode,
    AwaitCertificates,
    AwaitProxies,
};

Step FirstRule(const Observed& observed) {
  for (const Rule rule : kRules) {
    if (std::optional<Step> step = rule(observed)) return *std::move(step);
  }
  return Settled{};
}

Step PlanCluster(const Observed& observed) {
  Step step = FirstRule(observed);
  if (auto* save = std::get_if<SaveState>(&step)) NoteStep(observed, *save);
  if (!IsAct(step)) return step;
  if (observed.cluster.spec.paused && !observed.cluster.deleting) {
    return Wait{"Paused", fmt::format("paused; set spec.paused to false to let the operator {}",
                                      Intention(observed, step))};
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
  if (const auto* change = std::get_if<ChangeAccounts>(&step)) return IsDrastic(*change);
  if (const auto* save = std::get_if<SaveState>(&step)) {
    // A first state stands on which claims there are.
    return save->state.members.empty() || save->irrevocable;
  }
  return std::holds_alternative<Delete>(step) || std::holds_alternative<BootstrapSeed>(step) ||
         std::holds_alternative<RestoreSeed>(step) || std::holds_alternative<SetFinalizer>(step) ||
         std::holds_alternative<SetReadOnly>(step);
}

}  // namespace quorate::plan

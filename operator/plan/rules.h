// The rules of Plan, by the file that defines them. plan.cc puts them in order.
#pragma once

#include <optional>

#include "operator/plan/facts.h"

namespace quorate::plan {

using Rule = std::optional<Step> (*)(const Observed&);

// lifecycle.cc: the resource comes and goes, and its data may outlive it.
std::optional<Step> TearDown(const Observed& observed);
std::optional<Step> DropFinalizer(const Observed& observed);
std::optional<Step> AddFinalizer(const Observed& observed);
std::optional<Step> AwaitRestoredData(const Observed& observed);
std::optional<Step> OpenState(const Observed& observed);
std::optional<Step> AdoptPvcs(const Observed& observed);
std::optional<Step> RememberImage(const Observed& observed);
std::optional<Step> CopyImageToPvcs(const Observed& observed);
std::optional<Step> StopOnStrayPvc(const Observed& observed);

// takeover.cc: a new resource finds retained data.
std::optional<Step> TakeOverData(const Observed& observed);

// clock.cc: the clock may have been wrong.
std::optional<Step> CorrectFutureTimes(const Observed& observed);

// loss.cc: a Node that is missing may be registered again.
std::optional<Step> NoteMissingNodes(const Observed& observed);

// objects.cc: Kubernetes objects follow the state.
std::optional<Step> EnsureCas(const Observed& observed);
std::optional<Step> EnsureSharedObjects(const Observed& observed);
std::optional<Step> EnsureDisruptionBudget(const Observed& observed);
std::optional<Step> HoldCreationUntilProvided(const Observed& observed);
std::optional<Step> MarkPods(const Observed& observed);
std::optional<Step> StopRemovedPods(const Observed& observed);
std::optional<Step> RunMembers(const Observed& observed);
std::optional<Step> StopWithoutCa(const Observed& observed);
std::optional<Step> DeleteUnusedData(const Observed& observed);
std::optional<Step> DeleteRemovedData(const Observed& observed);
std::optional<Step> ForgetRemovedMembers(const Observed& observed);

// kept_pvcs.cc: what may be the last copy is never deleted.
std::optional<Step> KeepPvcs(const Observed& observed);
std::optional<Step> StopUntilPvcsAreKept(const Observed& observed);
std::optional<Step> RetireKeptPvcs(const Observed& observed);
std::optional<Step> ExamineRemovedMembers(const Observed& observed);

// proxies.cc
std::optional<Step> KeepProxies(const Observed& observed);
std::optional<Step> AwaitProxies(const Observed& observed);

// monitoring.cc
std::optional<Step> KeepPodMonitor(const Observed& observed);

// verification.cc: the state follows what the members themselves hold.
std::optional<Step> StopOnDisagreement(const Observed& observed);
std::optional<Step> AwaitLeader(const Observed& observed);
std::optional<Step> StopOnOldData(const Observed& observed);
std::optional<Step> RetryIneffectiveChange(const Observed& observed);
std::optional<Step> VerifyChange(const Observed& observed);
std::optional<Step> AwaitAgreement(const Observed& observed);
std::optional<Step> FollowConfiguration(const Observed& observed);
std::optional<Step> AwaitHealth(const Observed& observed);

// beginnings.cc: which operation comes next.
std::optional<Step> BeginLearnerRemoval(const Observed& observed);
std::optional<Step> BeginShrink(const Observed& observed);
std::optional<Step> BeginReplacement(const Observed& observed);
std::optional<Step> BeginGrowth(const Observed& observed);
std::optional<Step> BeginUrgentMove(const Observed& observed);
std::optional<Step> BeginMoveToNewVolume(const Observed& observed);

// operations.cc: whether the one under way still makes sense, and with which new members.
std::optional<Step> CallOffOperation(const Observed& observed);
std::optional<Step> DismissJoiner(const Observed& observed);
std::optional<Step> PlanJoiners(const Observed& observed);
std::optional<Step> AwaitBackoff(const Observed& observed);
std::optional<Step> FinishOperation(const Observed& observed);

// requests.cc: QuorateOperations run once each, one at a time.
std::optional<Step> TakeUpRequest(const Observed& observed);

// restarts.cc: pods follow the spec.
std::optional<Step> BeginRestarts(const Observed& observed);
std::optional<Step> RestartMember(const Observed& observed);
std::optional<Step> RestartOnRequest(const Observed& observed);

// storage.cc: volumes grow in place.
std::optional<Step> GrowPvcs(const Observed& observed);
std::optional<Step> AwaitGrowth(const Observed& observed);

// moves.cc: a drain may have to wait.
std::optional<Step> AwaitSpareNode(const Observed& observed);

// spread.cc: voters that share a node or zone move apart.
std::optional<Step> BeginSpread(const Observed& observed);

// member_requests.cc: the QuorateOperations that name a member.
std::optional<Step> ReplaceOnRequest(const Observed& observed);
std::optional<Step> MoveLeaderOnRequest(const Observed& observed);

// alarms.cc: NOSPACE and CORRUPT.
std::optional<Step> UnseatCorruptLeader(const Observed& observed);
std::optional<Step> ClearAlarms(const Observed& observed);
std::optional<Step> StopOnCorruption(const Observed& observed);
std::optional<Step> AwaitSpace(const Observed& observed);

// hibernation.cc: all pods stop, and start again.
std::optional<Step> Hibernate(const Observed& observed);
std::optional<Step> Wake(const Observed& observed);
std::optional<Step> FinishWaking(const Observed& observed);

// founding.cc: the first member of a new resource.
std::optional<Step> BootstrapCluster(const Observed& observed);
std::optional<Step> RemountSnapshot(const Observed& observed);

// copying.cc: the etcd that was imported may move on.
std::optional<Step> NoteSourceChange(const Observed& observed);

// recovery.cc: a new cluster takes the place of one that lost its quorum, or is to be restored.
std::optional<Step> TakeUpRecoveryRequest(const Observed& observed);
std::optional<Step> BeginRecoveryByPolicy(const Observed& observed);
std::optional<Step> SuperviseRestore(const Observed& observed);
std::optional<Step> FoundSuccessor(const Observed& observed);
std::optional<Step> FinishRecoveryRequest(const Observed& observed);

// restore.cc: the cluster is read-only for no longer than a restore needs it.
std::optional<Step> ResumeWrites(const Observed& observed);

// ancestry.cc: which of the archive's timelines are this cluster's.
std::optional<Step> RecordAncestry(const Observed& observed);

// retirement.cc: the old members are fenced, and their claims are kept.
std::optional<Step> TearDownRetired(const Observed& observed);
std::optional<Step> SkipRetiredNames(const Observed& observed);
std::optional<Step> MarkRetiredPvcs(const Observed& observed);
std::optional<Step> FenceRetired(const Observed& observed);
std::optional<Step> SurveyRetired(const Observed& observed);
std::optional<Step> StopRetiredPods(const Observed& observed);
std::optional<Step> StartSurvivors(const Observed& observed);
std::optional<Step> ForgetRetired(const Observed& observed);

// changes.cc: the next membership change.
std::optional<Step> JoinLearner(const Observed& observed);
std::optional<Step> RemoveUnwantedLearner(const Observed& observed);
std::optional<Step> RemoveReplacedMember(const Observed& observed);
std::optional<Step> PromoteLearner(const Observed& observed);
std::optional<Step> AddLearner(const Observed& observed);
std::optional<Step> RemoveSurplusVoter(const Observed& observed);

}  // namespace quorate::plan

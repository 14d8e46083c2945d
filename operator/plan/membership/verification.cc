#include "operator/plan/membership/verification.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/plan/busy_state.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/membership/running_operation.h"
#include "operator/plan/queries/agreement.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/health.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

constexpr int kMaxRetryPauseSeconds = 30;

std::string Phrase(const MembershipChange& change) {
  return fmt::format("{} {}", Name(change.action), NameOf(change.subject));
}

Step AwaitConfirmation(const WithLeader& cluster) {
  return Wait{"Verifying", fmt::format("waiting for {} to confirm the configuration at index {}",
                                       fmt::join(Confirming(cluster, /*confirming=*/false), ", "),
                                       Raw(cluster.configuration().index))};
}

// Later rules then continue from whatever configuration a majority confirms.
Step LeaveUnverified(const Busy& cluster, const MembershipChange& change, const std::string& why) {
  BusyState state(cluster);
  const std::string message = fmt::format("{} was not verified: {}", Phrase(change), why);
  state.operation().pending.reset();
  return SaveState{state, Event{"ChangeNotVerified", message, /*warning=*/true}};
}

// A learner has no vote, so a learner that has not confirmed may always be given up.
bool IsWorthAwaiting(const Busy& cluster, const ConfigMember& entry) {
  if (!entry.voter) return !CancelOperation(cluster) && !DismissNewMember(cluster);
  if (LossOf(cluster, entry)) return false;
  const bool in_the_way = ReportFrom(cluster, entry.id) == nullptr ||
                          NextToReplace(cluster, cluster.operation().replaces);
  return !(in_the_way && IsOperationStuck(cluster));
}

}  // namespace

std::optional<Step> StopOnDisagreement(const WithState& cluster) {
  const std::optional<std::string> disagreement = Disagreement(cluster);
  if (!disagreement) return std::nullopt;
  return Wait{"MembersDisagree", *disagreement};
}

std::optional<Step> AwaitCommit(const WithLeader& cluster) {
  const Report& leader = cluster.leader();
  if (leader.latest_config_index <= leader.configuration.index) return std::nullopt;
  return Wait{"Verifying", fmt::format("waiting for the configuration at index {} to be committed",
                                       Raw(leader.latest_config_index))};
}

std::optional<Step> StopIfLeaderIsBehind(const WithLeader& cluster) {
  const std::optional<std::string> evidence = WhyLeaderIsBehind(cluster);
  if (!evidence) return std::nullopt;
  return Wait{"LeaderBehind", *evidence};
}

// The count is part of the next request id, so the members do not ignore the retry as a duplicate.
std::optional<Step> RetryIneffectiveChange(const Busy& cluster) {
  const std::optional<MembershipChange>& change = cluster.operation().pending;
  if (!change || !IsIneffective(cluster)) return std::nullopt;
  BusyState state(cluster);
  Operation& operation = state.operation();
  const std::string message = fmt::format(
      "{} was acknowledged but did not take effect; it is tried again", Phrase(*change));
  const std::chrono::seconds pause(std::min(operation.ineffective, kMaxRetryPauseSeconds));
  if (cluster.now() - operation.progressed_at < pause) return Wait{"ChangeNotApplied", message};
  operation.pending.reset();
  operation.progressed_at = cluster.now();
  ++operation.ineffective;
  return SaveState{state, Event{"ChangeNotApplied", message, /*warning=*/true}};
}

// A change is done when a majority of the new voters, the leader and any member that it added or
// promoted each say that they hold it.
std::optional<Step> VerifyChange(const Busy& cluster) {
  const std::optional<MembershipChange>& change = cluster.operation().pending;
  if (!change) return std::nullopt;
  const Configuration& current = cluster.configuration();
  const LogIndex* index = Find(current.receipts, change->request_id);
  if (index == nullptr) return std::nullopt;

  if (current.entries != change->intended) {
    return LeaveUnverified(cluster, *change, "someone else has changed the membership since");
  }
  if (!MajorityConfirms(cluster)) return AwaitConfirmation(cluster);
  const ConfigMember* subject = FindConfigMember(current, change->subject.id);
  if (subject == nullptr || Confirms(cluster, subject->id)) {
    return RecordVerified(cluster, *change, *index);
  }
  if (IsWorthAwaiting(cluster, *subject)) return AwaitConfirmation(cluster);
  return LeaveUnverified(cluster, *change, UnhealthyReason(cluster, subject->name));
}

// This also covers changes that the operator did not make, and a leader that has been deposed and
// does not know it yet.
std::optional<Step> AwaitAgreement(const WithLeader& cluster) {
  if (MajorityConfirms(cluster)) return std::nullopt;
  return AwaitConfirmation(cluster);
}

std::optional<Step> FollowConfiguration(const WithLeader& cluster) {
  State state = cluster.state();
  SyncWithConfiguration(state, cluster);
  if (state == cluster.state()) return std::nullopt;
  return SaveState{state};
}

std::optional<Step> AwaitHealth(const Idle& cluster) { return DegradedReason(cluster); }

}  // namespace quorate::plan

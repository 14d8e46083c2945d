// The state follows what the members themselves hold. A reply of OK proves nothing.
#include <fmt/format.h>

#include <algorithm>

#include "operator/plan/edits.h"
#include "operator/plan/health.h"
#include "operator/plan/loss.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

constexpr int kLongestRetryPauseSeconds = 30;

std::string Phrase(const Change& change) {
  return fmt::format("{} {}", Name(change.action), NameOf(change.subject));
}

Step AwaitConfirmation(const Observed& observed) {
  return Wait{"Verifying", fmt::format("waiting for {} to confirm the configuration at index {}",
                                       fmt::join(Confirming(observed, /*confirming=*/false), ", "),
                                       Raw(Current(observed).index))};
}

// The rules below then carry on from whatever configuration a majority confirms.
Step LeaveUnverified(const Observed& observed, const std::string& why) {
  State state = *observed.state;
  const std::string message =
      fmt::format("{} was not verified: {}", Phrase(*state.operation->pending), why);
  state.operation->pending.reset();
  return SaveState{state, Event{"ChangeNotVerified", message, /*warning=*/true}};
}

// A learner has no vote, so one that has not confirmed may always be given up.
bool IsWorthAwaiting(const Observed& observed, const ConfigMember& entry) {
  if (!entry.voter) return !CallOffOperation(observed) && !DismissJoiner(observed);
  if (LossOf(observed, entry)) return false;
  const bool in_the_way = ReportFrom(observed, entry.id) == nullptr ||
                          NextToReplace(observed, observed.state->operation->replaces);
  return !(in_the_way && IsStalled(observed));
}

}  // namespace

std::optional<Step> StopOnDisagreement(const Observed& observed) {
  const std::optional<std::string> disagreement = Disagreement(observed);
  if (!disagreement) return std::nullopt;
  return Wait{"MembersDisagree", *disagreement};
}

std::optional<Step> AwaitLeader(const Observed& observed) {
  if (const std::optional<Wait> outage = Outage(observed)) return *outage;
  const Report& leader = *Leader(observed);
  if (leader.latest_config_index <= leader.configuration.index) return std::nullopt;
  return Wait{"Verifying", fmt::format("waiting for the configuration at index {} to be committed",
                                       Raw(leader.latest_config_index))};
}

std::optional<Step> StopOnOldData(const Observed& observed) {
  const std::optional<std::string> evidence = OldData(observed);
  if (!evidence) return std::nullopt;
  return Wait{"LeaderBehind", *evidence};
}

// The count is part of the next request id, so the cluster cannot take the retry for a repeat.
std::optional<Step> RetryIneffectiveChange(const Observed& observed) {
  if (!IsIneffective(observed)) return std::nullopt;
  State state = *observed.state;
  Operation& operation = *state.operation;
  const std::string message = fmt::format(
      "{} was acknowledged but did not take effect; it is tried again", Phrase(*operation.pending));
  const std::chrono::seconds pause(std::min(operation.ineffective, kLongestRetryPauseSeconds));
  if (observed.now - operation.progressed_at < pause) return Wait{"ChangeNotApplied", message};
  operation.pending.reset();
  operation.progressed_at = observed.now;
  ++operation.ineffective;
  return SaveState{state, Event{"ChangeNotApplied", message, /*warning=*/true}};
}

// A change is done when a majority of the new voters, the leader and any member that it added or
// promoted each say that they hold it.
std::optional<Step> VerifyChange(const Observed& observed) {
  const Change* change = PendingChange(*observed.state);
  if (change == nullptr) return std::nullopt;
  const Configuration& current = Current(observed);
  const LogIndex* index = Find(current.receipts, change->request_id);
  if (index == nullptr) return std::nullopt;

  if (current.entries != change->intended) {
    return LeaveUnverified(observed, "someone else has changed the membership since");
  }
  if (!MajorityConfirms(observed)) return AwaitConfirmation(observed);
  const ConfigMember* subject = FindConfigMember(current, change->subject.id);
  if (subject == nullptr || Confirms(observed, subject->id))
    return RecordVerified(observed, *index);
  if (IsWorthAwaiting(observed, *subject)) return AwaitConfirmation(observed);
  return LeaveUnverified(observed, Ailment(observed, subject->name));
}

// It also covers changes that the operator did not make, and a leader that has been deposed and
// does not know it yet.
std::optional<Step> AwaitAgreement(const Observed& observed) {
  if (MajorityConfirms(observed)) return std::nullopt;
  return AwaitConfirmation(observed);
}

std::optional<Step> FollowConfiguration(const Observed& observed) {
  State state = *observed.state;
  Follow(state, observed);
  if (state == *observed.state) return std::nullopt;
  return SaveState{state};
}

std::optional<Step> AwaitHealth(const Observed& observed) { return Trouble(observed); }

}  // namespace quorate::plan

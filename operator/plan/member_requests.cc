// The QuorateOperations that name a member.
#include <fmt/format.h>

#include <algorithm>

#include "operator/plan/edits.h"
#include "operator/plan/requests.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

constexpr std::chrono::seconds kTimeToMoveLeader(30);

std::optional<ConfigMember> VoterNamed(const Observed& observed, const std::string& name) {
  for (const ConfigMember& voter : Voters(Current(observed))) {
    if (voter.name == name) return voter;
  }
  return std::nullopt;
}

Step RefuseStranger(const Observed& observed, const std::string& name) {
  std::vector<std::string> names;
  for (const ConfigMember& voter : Voters(Current(observed))) names.push_back(NameOf(voter));
  std::ranges::sort(names);
  return EndRequest(observed, *observed.state, Outcome::kRefused,
                    fmt::format("{} is not a voter of {}; name one of {}", name,
                                observed.cluster.name, fmt::join(names, ", ")));
}

// A repair may have got there first.
bool WasRemovedSince(const Observed& observed, const std::string& name, Time since) {
  return std::ranges::any_of(observed.state->history, [&](const Operation& operation) {
    return operation.finished_at >= since &&
           std::ranges::any_of(operation.steps, [&](const VerifiedChange& step) {
             return step.action == Action::kRemove && step.member == name;
           });
  });
}

}  // namespace

std::optional<Step> ReplaceOnRequest(const Observed& observed) {
  const State& state = *observed.state;
  const TakenRequest* taken = Running(state, RequestType::kReplaceMember);
  if (taken == nullptr) return std::nullopt;
  const std::string& name = taken->request.member;
  const std::optional<ConfigMember> voter = VoterNamed(observed, name);
  if (!voter) {
    if (!WasRemovedSince(observed, name, taken->started_at)) return RefuseStranger(observed, name);
    return EndRequest(observed, state, Outcome::kSucceeded,
                      name + (IsCorruptionUnresolved(observed)
                                  ? " was removed, and is replaced once the alarm is disarmed"
                                  : " was replaced"));
  }
  const auto attempt = std::ranges::find(state.history, taken->request.uid, &Operation::request);
  if (attempt != state.history.end()) {
    return EndRequest(observed, state, Outcome::kFailed,
                      fmt::format("{} stays: {}", name, attempt->called_off));
  }
  // A new member would be a copy of the leader, and the two could outvote the only right one.
  const bool only_removes = IsCorruptionUnresolved(observed);
  if (only_removes && !OthersHoldAQuorum(observed, voter->id)) {
    return EndRequest(
        observed, state, Outcome::kRefused,
        fmt::format("no member is added under this CORRUPT alarm, and the other voters "
                    "are no quorum without {}; name any that are down first",
                    name));
  }
  const OperationKind kind = only_removes ? OperationKind::kShrink : OperationKind::kReplaceMember;
  return BeginOperation(observed, {.kind = kind,
                                   .reason = fmt::format("{}: {}", name, AskedFor(*taken)),
                                   .replaces = voter->id,
                                   .request = taken->request.uid});
}

std::optional<Step> MoveLeaderOnRequest(const Observed& observed) {
  const State& state = *observed.state;
  const TakenRequest* taken = Running(state, RequestType::kMoveLeader);
  if (taken == nullptr) return std::nullopt;
  const std::string& name = taken->request.member;
  const std::optional<ConfigMember> voter = VoterNamed(observed, name);
  if (!voter) return RefuseStranger(observed, name);
  if (voter->id == Leader(observed)->id) {
    return EndRequest(observed, state, Outcome::kSucceeded, name + " leads");
  }
  if (!IsHealthy(observed, voter->id)) {
    return EndRequest(observed, state, Outcome::kRefused,
                      Ailment(observed, name) + "; name a healthy voter");
  }
  MoveLeader step{LeaderName(observed), *voter};
  if (!IsDue(observed, step) && observed.now - taken->started_at > kTimeToMoveLeader) {
    return EndRequest(observed, state, Outcome::kFailed, FailureOf(observed, step).message);
  }
  return step;
}

}  // namespace quorate::plan

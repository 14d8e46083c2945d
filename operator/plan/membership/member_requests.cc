#include "operator/plan/membership/member_requests.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

constexpr std::chrono::seconds kTimeToMoveLeader(30);

std::optional<ConfigMember> VoterNamed(const WithLeader& cluster, const std::string& name) {
  for (const ConfigMember& voter : Voters(cluster.configuration())) {
    if (voter.name == name) return voter;
  }
  return std::nullopt;
}

Step RefuseUnknownMember(const WithLeader& cluster, const std::string& name) {
  std::vector<std::string> names;
  for (const ConfigMember& voter : Voters(cluster.configuration())) names.push_back(NameOf(voter));
  std::ranges::sort(names);
  return EndRequest(cluster, cluster.state(), Outcome::kRefused,
                    fmt::format("{} is not a voter of {}; name one of {}", name,
                                cluster.resource().name, fmt::join(names, ", ")));
}

// An automatic repair may have removed the member first.
bool WasRemovedSince(const WithState& cluster, const std::string& name, Time since) {
  return std::ranges::any_of(cluster.state().history, [&](const Operation& operation) {
    return operation.finished_at >= since &&
           std::ranges::any_of(operation.steps, [&](const VerifiedChange& step) {
             return step.action == Action::kRemove && step.member == name;
           });
  });
}

}  // namespace

std::optional<Step> ReplaceOnRequest(const Idle& cluster) {
  const State& state = cluster.state();
  const RequestRecord* record = RunningRequest(state, RequestType::kReplaceMember);
  if (record == nullptr) return std::nullopt;
  const std::string& name = record->request.member;
  const std::optional<ConfigMember> voter = VoterNamed(cluster, name);
  if (!voter) {
    if (!WasRemovedSince(cluster, name, record->started_at)) {
      return RefuseUnknownMember(cluster, name);
    }
    return EndRequest(cluster, state, Outcome::kSucceeded,
                      name + (IsCorruptionUnresolved(cluster)
                                  ? " was removed, and is replaced once the alarm is disarmed"
                                  : " was replaced"));
  }
  const auto attempt = std::ranges::find(state.history, record->request.uid, &Operation::request);
  if (attempt != state.history.end()) {
    return EndRequest(cluster, state, Outcome::kFailed,
                      fmt::format("{} stays: {}", name, attempt->cancel_reason));
  }
  // A new member would be a copy of the leader, and the two could outvote the only correct member.
  const bool only_removes = IsCorruptionUnresolved(cluster);
  if (only_removes && !OthersHoldAQuorum(cluster, voter->id)) {
    return EndRequest(
        cluster, state, Outcome::kRefused,
        fmt::format("no member is added under this CORRUPT alarm, and the other voters are not a "
                    "quorum without {}; first replace any voters that are down",
                    name));
  }
  const OperationKind kind = only_removes ? OperationKind::kShrink : OperationKind::kReplaceMember;
  return BeginOperation(cluster, {.kind = kind,
                                  .reason = fmt::format("{}: {}", name, AskedFor(*record)),
                                  .replaces = voter->id,
                                  .request = record->request.uid});
}

std::optional<Step> MoveLeaderOnRequest(const Idle& cluster) {
  const State& state = cluster.state();
  const RequestRecord* record = RunningRequest(state, RequestType::kMoveLeader);
  if (record == nullptr) return std::nullopt;
  const std::string& name = record->request.member;
  const std::optional<ConfigMember> voter = VoterNamed(cluster, name);
  if (!voter) return RefuseUnknownMember(cluster, name);
  if (voter->id == cluster.leader().id) {
    return EndRequest(cluster, state, Outcome::kSucceeded, name + " leads");
  }
  if (!IsHealthy(cluster, voter->id)) {
    return EndRequest(cluster, state, Outcome::kRefused,
                      UnhealthyReason(cluster, name) + "; name a healthy voter");
  }
  MoveLeader step{cluster.leader_name(), *voter};
  if (!IsDue(cluster, step) && cluster.now() - record->started_at > kTimeToMoveLeader) {
    return EndRequest(cluster, state, Outcome::kFailed, FailureOf(cluster, step).message);
  }
  return step;
}

}  // namespace quorate::plan

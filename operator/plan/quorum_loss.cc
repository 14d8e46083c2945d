#include "operator/plan/quorum_loss.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/plan/health.h"
#include "operator/plan/kept_pvcs.h"
#include "operator/plan/loss.h"

namespace quorate::plan {
namespace {

// Why the process that answers for a member is not that member with its data.
std::optional<std::string> WhyEmptied(const Observed& observed, const Member& member,
                                      const Report& report) {
  const bool has_data = report.state == MemberState::kStarting ||
                        report.state == MemberState::kServing ||
                        report.state == MemberState::kFenced;
  if (!has_data) return Ailment(observed, member.name);
  if (report.cluster_id == observed.state->cluster_id && report.id == member.id)
    return std::nullopt;
  return fmt::format("the disk of {} holds other data", member.name);
}

// Why a member can never vote again.
std::optional<std::string> WhyOut(const Observed& observed, const Member& member) {
  const Report* report = Find(observed.reports, member.name);
  if (report == nullptr) return ProofOfLoss(observed, member);
  if (report->state == MemberState::kFenced) return Ailment(observed, member.name);
  return WhyEmptied(observed, member, *report);
}

// A voter that the state does not know was added by hand, or lost its claim while the state was
// lost too. Only the second has a name of ours.
std::optional<std::string> WhyOut(const Observed& observed, const ConfigMember& voter) {
  if (const Member* member = FindMember(*observed.state, voter.id))
    return WhyOut(observed, *member);
  if (MemberNumber(observed.cluster, voter.name) == 0) return std::nullopt;
  return ProofOfLoss(observed, {.name = voter.name, .id = voter.id});
}

// A member that restarts without a quorum never serves, and yet knows its configuration.
std::vector<ConfigMember> LastKnownVoters(const Observed& observed) {
  Configuration newest{.index = observed.state->config_index,
                       .entries = RecordedVoters(*observed.state)};
  for (const Member& member : observed.state->members) {
    const Report* report = ReportFrom(observed, member.id);
    if (report == nullptr || WhyEmptied(observed, member, *report)) continue;
    const Configuration& held = report->configuration;
    if (held.index >= newest.index && !held.entries.empty()) newest = held;
  }
  return Voters(newest);
}

bool MayFormQuorum(const Observed& observed, const std::vector<ConfigMember>& entries) {
  const auto may_vote = [&](const ConfigMember& entry) {
    return entry.voter && !WhyOut(observed, entry);
  };
  return std::ranges::count_if(entries, may_vote) >=
         Quorum(std::ranges::count_if(entries, &ConfigMember::voter));
}

// A change that the operator has not seen may have promoted a learner, or removed a lost voter.
// Members that answer would tell of it, and silent ones may be serving under it.
bool MayServeUnseen(const Observed& observed, int voters) {
  int remaining = 0;
  bool silence = false;
  for (const Member& member : observed.state->members) {
    const bool may_be_seated =
        member.phase != MemberPhase::kPlanned && member.phase != MemberPhase::kRemoved;
    if (!may_be_seated || WhyOut(observed, member)) continue;
    ++remaining;
    if (!observed.reports.contains(member.name)) silence = true;
  }
  return silence && remaining >= Quorum(observed.state->operation ? voters - 1 : voters);
}

// A configuration counts as soon as it is in a member's log.
bool MayElectUnderPendingChange(const Observed& observed) {
  const auto holds_change = [](const auto& entry) {
    return entry.second.latest_config_index > entry.second.configuration.index;
  };
  const Change* pending = PendingChange(*observed.state);
  return pending != nullptr && std::ranges::any_of(observed.reports, holds_change) &&
         MayFormQuorum(observed, pending->intended);
}

bool IsLostForGood(const Observed& observed, const std::vector<ConfigMember>& voters) {
  return !MayFormQuorum(observed, voters) && !MayServeUnseen(observed, std::ssize(voters)) &&
         !MayElectUnderPendingChange(observed);
}

std::vector<Survivor> Survivors(const Observed& observed) {
  std::vector<Survivor> survivors;
  for (const Member& member : observed.state->members) {
    const Report* report = ReportFrom(observed, member.id);
    if (report == nullptr || report->stalled() || WhyUnusable(observed, member, *report)) continue;
    survivors.push_back({member.name, LogEnd(*report)});
  }
  std::ranges::stable_sort(survivors, IsNewer, &Survivor::end);
  return survivors;
}

std::string AtRisk(const Observed& observed, const std::vector<Survivor>& survivors) {
  const bool archived = observed.cluster.spec.backup.has_value();
  if (survivors.empty()) {
    return archived ? "no member with data answers, so a recovery loses the writes that had not "
                      "reached the archive; status.backup shows how far it was last seen to go"
                    : "no member with data answers and there is no spec.backup, so there is "
                      "nothing to recover from";
  }
  const Survivor& best = survivors.front();
  return fmt::format(
      "a recovery keeps all that {} holds, which is revision {} at least. It loses any later write "
      "that only the missing members hold{}",
      best.name, best.end.revision, archived ? ", unless it reached the archive" : "");
}

}  // namespace

std::optional<QuorumLoss> AssessQuorumLoss(const Observed& observed) {
  if (!observed.state || !observed.state->bootstrapped || observed.state->members.empty()) {
    return std::nullopt;
  }
  const std::optional<Wait> outage = Outage(observed);
  if (!outage || (outage->reason != kQuorumLost && outage->reason != kMembersStarting)) {
    return std::nullopt;
  }

  const std::vector<ConfigMember> voters = LastKnownVoters(observed);
  QuorumLoss loss{.survivors = Survivors(observed), .proven = IsLostForGood(observed, voters)};
  // Members are given time to start, but no time brings a lost disk back.
  if (outage->reason == kMembersStarting && !loss.proven) return std::nullopt;
  for (const ConfigMember& voter : voters) {
    if (const std::optional<std::string> why = WhyOut(observed, voter)) {
      loss.lost.push_back({NameOf(voter), *why});
    } else if (ReportFrom(observed, voter.id) == nullptr || HasStalledDisk(observed, voter.name)) {
      loss.silent.push_back({NameOf(voter), Ailment(observed, NameOf(voter))});
    }
  }
  loss.at_risk = AtRisk(observed, loss.survivors);
  if (const std::optional<std::string> why = WhyNoAutomaticRecovery(observed)) {
    loss.at_risk += fmt::format(". More may be lost, so no policy starts a recovery: {}", *why);
  }
  if (!loss.survivors.empty() || observed.cluster.spec.backup) {
    loss.command = RecoverCommand(observed);
  }
  return loss;
}

std::optional<std::string> WhyNoAutomaticRecovery(const Observed& observed) {
  if (std::optional<std::string> why = WhyRecoveryNeedsAPerson(observed)) return why;
  for (const Member& member : observed.state->members) {
    const bool may_hold_data =
        member.phase != MemberPhase::kPlanned && member.phase != MemberPhase::kRemoved;
    if (may_hold_data && HasStalledDisk(observed, member.name))
      return Ailment(observed, member.name);
  }
  return std::nullopt;
}

std::optional<std::string> ProofOfLoss(const Observed& observed, const Member& member) {
  if (observed.reports.contains(member.name)) return std::nullopt;
  const std::optional<Loss> loss = StorageLoss(observed, member);
  if (!loss) return std::nullopt;
  // A pod runs on after its claim is deleted, for as long as its node does.
  const Pod* pod = Find(observed.pods, member.name);
  const Node* node = pod != nullptr ? Find(observed.nodes, pod->node) : nullptr;
  const bool has_started = pod != nullptr && !pod->node.empty() && !pod->finished;
  if (has_started && (node == nullptr || !node->out_of_service)) return std::nullopt;
  return loss->reason;
}

std::optional<std::string> WhyUnusable(const Observed& observed, const Member& member,
                                       const Report& report) {
  if (auto why = WhyEmptied(observed, member, report)) return why;
  // A learner that has only begun to catch up would pass a nearly empty store off as the cluster.
  const bool caught_up =
      member.voted || FindConfigMember(report.configuration, member.id) != nullptr;
  if (!caught_up || Raw(report.last_index) == 0) {
    return fmt::format("{} had not caught up with the cluster", member.name);
  }
  for (const auto& [name, other] : observed.reports) {
    if (other.cluster_id == report.cluster_id && other.corrupt.contains(member.id)) {
      return fmt::format("the alarm CORRUPT is raised for {}", member.name);
    }
  }
  return std::nullopt;
}

std::string RecoverCommand(const Observed& observed) {
  return fmt::format("kubectl quorate recover {} -n {} --cluster-id {}", observed.cluster.name,
                     observed.cluster.ns, Hex(Raw(observed.state->cluster_id)));
}

std::string WithoutArchiveAdvice(const Observed& observed) {
  return fmt::format(
      ". The archive may hold writes that the survivor lacks; to go on without it, run `{}`",
      RecoverCommand(observed));
}

Point LogEnd(const Report& report) {
  return {.term = report.last_term, .index = report.last_index, .revision = report.revision};
}

bool IsNewer(const Point& one, const Point& other) {
  return std::pair(one.term, one.index) > std::pair(other.term, other.index);
}

}  // namespace quorate::plan

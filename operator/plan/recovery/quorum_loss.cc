#include "operator/plan/recovery/quorum_loss.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/plan/following/role.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/objects/kept_pvcs.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/health.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// Why the process that responds for a member is not that member with its data.
std::optional<std::string> WhyDataIsGone(const WithState& cluster, const Member& member,
                                         const Report& report) {
  const bool has_data = report.state == MemberState::kStarting ||
                        report.state == MemberState::kServing ||
                        report.state == MemberState::kFenced;
  if (!has_data) return UnhealthyReason(cluster, member.name);
  if (report.cluster_id == cluster.state().cluster_id && report.id == member.id) {
    return std::nullopt;
  }
  return fmt::format("the disk of {} holds other data", member.name);
}

// Why a member can never vote again.
std::optional<std::string> WhyCannotVote(const WithState& cluster, const Member& member) {
  const Report* report = Find(cluster.reports(), member.name);
  if (report == nullptr) return ProofOfLoss(cluster, member);
  if (report->state == MemberState::kFenced) return UnhealthyReason(cluster, member.name);
  return WhyDataIsGone(cluster, member, *report);
}

// A voter that the state does not know was added by hand, or lost its PVC while the state was lost
// too. Only in the second case does it have a name that the operator gave.
std::optional<std::string> WhyCannotVote(const WithState& cluster, const ConfigMember& voter) {
  if (const Member* member = FindMember(cluster.state(), voter.id)) {
    return WhyCannotVote(cluster, *member);
  }
  if (MemberNumber(cluster.resource(), voter.name) == 0) return std::nullopt;
  return ProofOfLoss(cluster, {.name = voter.name, .id = voter.id});
}

// A member that restarts without a quorum never serves, and yet knows its configuration.
std::vector<ConfigMember> LastKnownVoters(const WithState& cluster) {
  Configuration newest{.index = cluster.state().config_index,
                       .entries = RecordedVoters(cluster.state())};
  for (const Member& member : cluster.state().members) {
    const Report* report = ReportFrom(cluster, member.id);
    if (report == nullptr || WhyDataIsGone(cluster, member, *report)) continue;
    const Configuration& held = report->configuration;
    if (held.index >= newest.index && !held.entries.empty()) newest = held;
  }
  return Voters(newest);
}

bool MayFormQuorum(const WithState& cluster, const std::vector<ConfigMember>& entries) {
  const auto may_vote = [&](const ConfigMember& entry) {
    return entry.voter && !WhyCannotVote(cluster, entry);
  };
  return std::ranges::count_if(entries, may_vote) >=
         Quorum(std::ranges::count_if(entries, &ConfigMember::voter));
}

// A change that the operator has not seen may have promoted a learner, or removed a lost voter.
// Members that respond would report such a change, but silent members may be serving under it.
bool MayServeUnseen(const WithState& cluster, int voters) {
  int remaining = 0;
  bool silence = false;
  for (const Member& member : cluster.state().members) {
    const bool may_be_configured =
        member.phase != MemberPhase::kPlanned && member.phase != MemberPhase::kRemoved;
    if (!may_be_configured || WhyCannotVote(cluster, member)) continue;
    ++remaining;
    if (!cluster.reports().contains(member.name)) silence = true;
  }
  return silence && remaining >= Quorum(cluster.state().operation ? voters - 1 : voters);
}

// A configuration counts as soon as it is in a member's log.
bool MayElectUnderPendingChange(const WithState& cluster) {
  const auto holds_change = [](const auto& entry) {
    return entry.second.latest_config_index > entry.second.configuration.index;
  };
  const MembershipChange* pending = PendingChange(cluster.state());
  return pending != nullptr && std::ranges::any_of(cluster.reports(), holds_change) &&
         MayFormQuorum(cluster, pending->intended);
}

bool IsLostForGood(const WithState& cluster, const std::vector<ConfigMember>& voters) {
  return !MayFormQuorum(cluster, voters) && !MayServeUnseen(cluster, std::ssize(voters)) &&
         !MayElectUnderPendingChange(cluster);
}

std::vector<Survivor> Survivors(const WithState& cluster) {
  std::vector<Survivor> survivors;
  for (const Member& member : cluster.state().members) {
    const Report* report = ReportFrom(cluster, member.id);
    if (report == nullptr || report->stalled() || WhyUnusable(cluster, member, *report)) continue;
    survivors.push_back({member.name, LogEnd(*report)});
  }
  std::ranges::stable_sort(survivors, IsNewer, &Survivor::end);
  return survivors;
}

std::string AtRisk(const Observed& observed, const std::vector<Survivor>& survivors) {
  const bool archived = observed.cluster.spec.backup.has_value();
  if (survivors.empty()) {
    return archived ? "no member with data responds, so a recovery loses the writes that had not "
                      "reached the archive; status.backup shows how far it was last seen to go"
                    : "no member with data responds and there is no spec.backup, so there is "
                      "nothing to recover from";
  }
  const Survivor& best = survivors.front();
  return fmt::format(
      "a recovery keeps all that {} holds, which is revision {} at least. It loses any later write "
      "that only the missing members hold{}",
      best.name, best.end.revision, archived ? ", unless it reached the archive" : "");
}

}  // namespace

std::optional<QuorumLoss> AssessQuorumLoss(const WithState& cluster) {
  if (!cluster.state().bootstrapped || cluster.state().members.empty()) {
    return std::nullopt;
  }
  const std::optional<Wait> outage = Outage(cluster);
  if (!outage || (outage->reason != kQuorumLost && outage->reason != kMembersStarting)) {
    return std::nullopt;
  }

  const std::vector<ConfigMember> voters = LastKnownVoters(cluster);
  QuorumLoss loss{.survivors = Survivors(cluster), .proven = IsLostForGood(cluster, voters)};
  // Members are given time to start, but no time brings a lost disk back.
  if (outage->reason == kMembersStarting && !loss.proven) return std::nullopt;
  for (const ConfigMember& voter : voters) {
    if (const std::optional<std::string> why = WhyCannotVote(cluster, voter)) {
      loss.lost.push_back({NameOf(voter), *why});
    } else if (ReportFrom(cluster, voter.id) == nullptr || HasStalledDisk(cluster, voter.name)) {
      loss.silent.push_back({NameOf(voter), UnhealthyReason(cluster, NameOf(voter))});
    }
  }
  loss.at_risk =
      RecoversAsStandby(cluster)
          ? "a recovery makes a new copy of the source, and keeps the old PVCs. If the "
            "source is gone too, remove spec.follow first, to go on from the standby's data"
          : AtRisk(cluster, loss.survivors);
  if (const std::optional<std::string> why = WhyNoAutomaticRecovery(cluster)) {
    loss.at_risk += fmt::format(". More may be lost, so no policy starts a recovery: {}", *why);
  }
  if (!loss.survivors.empty() || cluster.spec().backup || RecoversAsStandby(cluster)) {
    loss.command = RecoverCommand(cluster.resource(), cluster.state());
  }
  return loss;
}

std::optional<std::string> WhyNoAutomaticRecovery(const WithState& cluster) {
  if (std::optional<std::string> why = WhyRecoveryNeedsAPerson(cluster)) return why;
  if (cluster.state().standby && !cluster.spec().follow) {
    return "this standby has no spec.follow, so it would come back as a primary beside its source";
  }
  for (const Member& member : cluster.state().members) {
    const bool may_hold_data =
        member.phase != MemberPhase::kPlanned && member.phase != MemberPhase::kRemoved;
    if (may_hold_data && HasStalledDisk(cluster, member.name)) {
      return UnhealthyReason(cluster, member.name);
    }
  }
  return std::nullopt;
}

std::optional<std::string> ProofOfLoss(const WithState& cluster, const Member& member) {
  if (cluster.reports().contains(member.name)) return std::nullopt;
  const std::optional<Loss> loss = StorageLoss(cluster, member);
  if (!loss) return std::nullopt;
  // A pod runs on after its PVC is deleted, for as long as its node does.
  const Pod* pod = Find(cluster.pods(), member.name);
  const Node* node = pod != nullptr ? Find(cluster.nodes(), pod->node) : nullptr;
  const bool has_started = pod != nullptr && !pod->node.empty() && !pod->finished;
  if (has_started && (node == nullptr || !node->out_of_service)) return std::nullopt;
  return loss->reason;
}

std::optional<std::string> WhyUnusable(const WithState& cluster, const Member& member,
                                       const Report& report) {
  if (auto why = WhyDataIsGone(cluster, member, report)) return why;
  // A learner that has only begun to catch up would give the cluster a nearly empty database.
  const bool caught_up =
      member.voted || FindConfigMember(report.configuration, member.id) != nullptr;
  if (!caught_up || Raw(report.last_index) == 0) {
    return fmt::format("{} had not caught up with the cluster", member.name);
  }
  for (const auto& [name, other] : cluster.reports()) {
    if (other.cluster_id == report.cluster_id && other.corrupt.contains(member.id)) {
      return fmt::format("a CORRUPT alarm is raised for {}", member.name);
    }
  }
  return std::nullopt;
}

std::string RecoverCommand(const Cluster& resource, const State& state) {
  return fmt::format("kubectl quorate recover {} -n {} --cluster-id {}", resource.name, resource.ns,
                     Hex(Raw(state.cluster_id)));
}

std::string WithoutArchiveAdvice(const Cluster& resource, const State& state) {
  return fmt::format(
      ". The archive may hold writes that the survivor lacks; to go on without it, run `{}`",
      RecoverCommand(resource, state));
}

Point LogEnd(const Report& report) {
  return {.term = report.last_term, .index = report.last_index, .revision = report.revision};
}

bool IsNewer(const Point& one, const Point& other) {
  return std::pair(one.term, one.index) > std::pair(other.term, other.index);
}

}  // namespace quorate::plan

#include "operator/plan/queries/health.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/model/wording.h"
#include "operator/plan/lifecycle/hibernation.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

std::string ReplacementHint(const WithState& cluster, const ConfigMember& voter) {
  const Spec& spec = cluster.spec();
  if (!spec.replace_members) {
    return "set spec.recovery.memberReplacement.enabled to have lost members replaced";
  }
  if (ReportFrom(cluster, voter.id) != nullptr && !HasStalledDisk(cluster, voter.name)) {
    return fmt::format("if this lasts, see its log, and check that members reach port {}",
                       kPeerPort);
  }
  return fmt::format("it is replaced once the leader has not heard from it for {}",
                     FormatDuration(spec.unreachable_for));
}

// A disk that failed or a node that was written off may still come back.
bool HasLostItsData(const WithState& cluster, const ConfigMember& voter) {
  if (const Report* report = ReportFrom(cluster, voter.id)) {
    return report->state == MemberState::kBlank;
  }
  const Pvc* pvc = Find(cluster.pvcs(), voter.name);
  return pvc == nullptr || pvc->volume_gone;
}

// A member is ready only while it has a quorum. A pod that is being stopped stays ready for a
// while after its member has ended.
bool KubernetesSeesAQuorum(const Observed& observed, const std::vector<ConfigMember>& voters) {
  const auto ready = [&](const ConfigMember& voter) {
    const Pod* pod = Find(observed.pods, voter.name);
    const Node* node = pod != nullptr ? Find(observed.nodes, pod->node) : nullptr;
    return node != nullptr && node->ready && pod->ready && !pod->terminating &&
           !observed.reports.contains(voter.name);
  };
  return std::ranges::count_if(voters, ready) >= Quorum(std::ssize(voters));
}

std::string QuorumRemedy(const WithState& cluster, const std::vector<ConfigMember>& voters) {
  const auto stalled = [&](const ConfigMember& voter) {
    return HasStalledDisk(cluster, voter.name);
  };
  if (std::ranges::any_of(voters, stalled)) {
    return "a stalled member comes back by itself once its disk does, so fix the storage. If that "
           "cannot be done, see status.recovery";
  }
  const auto may_return = [&](const ConfigMember& voter) {
    return !HasLostItsData(cluster, voter);
  };
  if (std::ranges::count_if(voters, may_return) >= Quorum(std::ssize(voters))) {
    return "bring the missing members back, and the cluster resumes. If they are gone for good, "
           "see status.recovery";
  }
  std::string way =
      "too many volumes are gone for a quorum to return. Restore them, or see status.recovery";
  // Any PVC that is left may be the last copy.
  if (!cluster.pvcs().empty()) return way;
  return fmt::format("{}, or, to start empty, delete the cluster's pods, then ConfigMap {}", way,
                     StateName(cluster.resource()));
}

// The cluster is waking or its only voter is restarting, and it is too early to worry.
bool IsStartingAsPlanned(const WithState& cluster) {
  constexpr std::chrono::minutes kTimeToStart(2);
  const State& state = cluster.state();
  std::optional<Time> since = state.waking_since;
  if (state.operation && Raw(state.operation->restarts) != 0 && cluster.spec().replicas == 1) {
    since = state.operation->progressed_at;
  }
  return state.hibernated || (since && cluster.now() - *since < kTimeToStart);
}

// A configuration counts as soon as it is in a member's log, and that member votes for no shorter
// log. So a pending change decides the quorum, unless the voters that lack the change can elect a
// leader among themselves.
std::vector<ConfigMember> ElectingVoters(const WithState& cluster) {
  const Configuration known = BestKnown(cluster);
  std::vector<ConfigMember> voters = Voters(known);
  const MembershipChange* pending = PendingChange(cluster.state());
  if (pending == nullptr || pending->basis != known.index) return voters;
  int holding = 0;
  int lacking = 0;
  for (const ConfigMember& voter : voters) {
    const Report* report = ServingReport(cluster, voter.id);
    if (report != nullptr) ++(report->latest_config_index > known.index ? holding : lacking);
  }
  if (holding == 0 || lacking >= Quorum(std::ssize(voters))) return voters;
  return Voters({.entries = pending->intended});
}

}  // namespace

Wait HibernatedWait() {
  return {kHibernated, "hibernated; set spec.hibernated to false to wake it"};
}

Configuration BestKnown(const WithState& cluster) {
  if (const std::optional<WithLeader> with_leader = IfLeader(cluster)) {
    return with_leader->configuration();
  }
  Configuration best{.entries = RecordedVoters(cluster.state())};
  for (const Member& member : cluster.state().members) {
    const Report* report = ServingReport(cluster, member.id);
    if (report != nullptr && report->configuration.index > best.index) best = report->configuration;
  }
  return best;
}

std::optional<Wait> Outage(const WithState& cluster) {
  const auto checked = CheckLeader(cluster);
  const auto* leaderless = std::get_if<WithoutLeader>(&checked);
  return leaderless != nullptr ? std::optional(WhyNoLeader(*leaderless)) : std::nullopt;
}

Wait WhyNoLeader(const WithoutLeader& cluster) {
  if (cluster.spec().hibernated && !WhyStayAwake(cluster)) return HibernatedWait();
  if (IsFencedOff(cluster.state())) {
    return Wait{kQuorumLost,
                "the old members are retired, and a new cluster is being bootstrapped"};
  }
  const std::vector<ConfigMember> voters = ElectingVoters(cluster);
  int present = 0;
  std::vector<std::string> reasons;
  for (const ConfigMember& voter : voters) {
    const Report* report = ServingReport(cluster, voter.id);
    if (report == nullptr) {
      reasons.push_back(UnhealthyReason(cluster, NameOf(voter)));
      continue;
    }
    ++present;
    const ConfigMember* followed = FindConfigMember(report->configuration, report->leader);
    if (followed != nullptr && ReportFrom(cluster, followed->id) == nullptr) {
      return Wait{
          kLeaderUnreachable,
          fmt::format("{} follows {}, but {}; no membership is changed until the operator "
                      "reaches a leader",
                      voter.name, NameOf(*followed), UnhealthyReason(cluster, NameOf(*followed)))};
    }
  }
  if (present == 0 && KubernetesSeesAQuorum(cluster, voters)) {
    return Wait{kLeaderUnreachable,
                fmt::format("no member responds to the operator, although their pods are ready; "
                            "check that it may reach port {}",
                            kAdminPort)};
  }
  const int quorum = Quorum(std::ssize(voters));
  if (present >= quorum) {
    return Wait{kNoLeader, fmt::format("the voters have not elected a leader; if this lasts, check "
                                       "that they reach each other on port {}",
                                       kPeerPort)};
  }
  if (IsStartingAsPlanned(cluster)) {
    return Wait{kMembersStarting, fmt::to_string(fmt::join(reasons, "; "))};
  }
  return Wait{kQuorumLost,
              fmt::format("{} of {} can be reached, and a quorum is {} ({}). No membership "
                          "is changed; {}",
                          present, CountedVoters(std::ssize(voters)), quorum,
                          fmt::join(reasons, "; "), QuorumRemedy(cluster, voters))};
}

bool TakesClients(const WithState& cluster, const ConfigMember& voter) {
  const Pod* pod = Find(cluster.pods(), voter.name);
  return IsHealthy(cluster, voter.id) && pod != nullptr && pod->ready && !pod->terminating &&
         pod->role == Role::kVoter;
}

std::string WhyNoClients(const WithState& cluster, const ConfigMember& voter) {
  if (!IsHealthy(cluster, voter.id)) return UnhealthyReason(cluster, NameOf(voter));
  return fmt::format("the pod of {} does not serve clients yet", voter.name);
}

std::optional<Wait> DegradedReason(const WithLeader& cluster) {
  const std::vector<ConfigMember> voters = Voters(cluster.configuration());
  for (const ConfigMember& voter : voters) {
    const std::optional<Loss> loss = LossOf(cluster, voter);
    if (IsHealthy(cluster, voter.id) && !loss) continue;
    return Wait{loss ? "MemberLost" : "MemberUnhealthy",
                fmt::format("{}; {}", loss ? loss->reason : UnhealthyReason(cluster, NameOf(voter)),
                            ReplacementHint(cluster, voter))};
  }
  for (const ConfigMember& voter : voters) {
    if (TakesClients(cluster, voter)) continue;
    return Wait{"PodNotReady", WhyNoClients(cluster, voter)};
  }
  return std::nullopt;
}

}  // namespace quorate::plan

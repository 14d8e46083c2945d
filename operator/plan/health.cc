#include "operator/plan/health.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/model/wording.h"
#include "operator/plan/hibernation.h"
#include "operator/plan/loss.h"

namespace quorate::plan {
namespace {

std::string Outlook(const Observed& observed, const ConfigMember& voter) {
  const Spec& spec = observed.cluster.spec;
  if (!spec.replace_members) {
    return "set spec.recovery.memberReplacement.enabled to have lost members replaced";
  }
  if (ReportFrom(observed, voter.id) != nullptr && !HasStalledDisk(observed, voter.name)) {
    return fmt::format("if this lasts, see its log, and check that members reach port {}",
                       kPeerPort);
  }
  return fmt::format("it is replaced once the leader has not heard from it for {}",
                     FormatDuration(spec.unreachable_for));
}

// A disk that failed or a node that was written off may still come back.
bool HasLostItsData(const Observed& observed, const ConfigMember& voter) {
  if (const Report* report = ReportFrom(observed, voter.id))
    return report->state == MemberState::kBlank;
  const Pvc* pvc = Find(observed.pvcs, voter.name);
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

std::string WayToQuorum(const Observed& observed, const std::vector<ConfigMember>& voters) {
  const auto stalled = [&](const ConfigMember& voter) {
    return HasStalledDisk(observed, voter.name);
  };
  if (std::ranges::any_of(voters, stalled)) {
    return "a stalled member comes back by itself once its disk does, so fix the storage. If that "
           "cannot be done, see status.recovery";
  }
  const auto may_return = [&](const ConfigMember& voter) {
    return !HasLostItsData(observed, voter);
  };
  if (std::ranges::count_if(voters, may_return) >= Quorum(std::ssize(voters))) {
    return "bring the missing members back, and the cluster carries on. If they are gone for "
           "good, see status.recovery";
  }
  std::string way =
      "too many volumes are gone for a quorum to return. Restore them, or see status.recovery";
  // Any claim that is left may be the last copy.
  if (!observed.pvcs.empty()) return way;
  return fmt::format("{}, or, to start empty, delete the cluster's pods, then ConfigMap {}", way,
                     StateName(observed.cluster));
}

// The cluster is waking or its only voter is restarting, and it is too early to worry.
bool IsStartingAsPlanned(const Observed& observed) {
  constexpr std::chrono::minutes kTimeToStart(2);
  const State& state = *observed.state;
  std::optional<Time> since = state.waking_since;
  if (state.operation && Raw(state.operation->restarts) != 0 &&
      observed.cluster.spec.replicas == 1) {
    since = state.operation->progressed_at;
  }
  return state.hibernated || (since && observed.now - *since < kTimeToStart);
}

// A configuration counts as soon as it is in a member's log, and that member votes for no shorter
// log. So a pending change decides the quorum, unless those who lack it can elect one of their own.
std::vector<ConfigMember> ElectingVoters(const Observed& observed) {
  const Configuration known = BestKnown(observed);
  std::vector<ConfigMember> voters = Voters(known);
  const Change* pending = PendingChange(*observed.state);
  if (pending == nullptr || pending->basis != known.index) return voters;
  int holding = 0;
  int lacking = 0;
  for (const ConfigMember& voter : voters) {
    const Report* report = ServingReport(observed, voter.id);
    if (report != nullptr) ++(report->latest_config_index > known.index ? holding : lacking);
  }
  if (holding == 0 || lacking >= Quorum(std::ssize(voters))) return voters;
  return Voters({.entries = pending->intended});
}

}  // namespace

Wait Asleep() { return {kHibernated, "hibernated; set spec.hibernated to false to wake it"}; }

Configuration BestKnown(const Observed& observed) {
  if (Leader(observed) != nullptr) return Current(observed);
  Configuration best{.entries = RecordedVoters(*observed.state)};
  for (const Member& member : observed.state->members) {
    const Report* report = ServingReport(observed, member.id);
    if (report != nullptr && report->configuration.index > best.index) best = report->configuration;
  }
  return best;
}

std::optional<Wait> Outage(const Observed& observed) {
  if (Leader(observed) != nullptr) return std::nullopt;
  if (observed.cluster.spec.hibernated && !WhyStayAwake(observed)) return Asleep();
  if (IsFencedOff(*observed.state)) {
    return Wait{kQuorumLost, "the old members are retired, and a new cluster is being founded"};
  }
  const std::vector<ConfigMember> voters = ElectingVoters(observed);
  int present = 0;
  std::vector<std::string> ailments;
  for (const ConfigMember& voter : voters) {
    const Report* report = ServingReport(observed, voter.id);
    if (report == nullptr) {
      ailments.push_back(Ailment(observed, NameOf(voter)));
      continue;
    }
    ++present;
    const ConfigMember* followed = FindConfigMember(report->configuration, report->leader);
    if (followed != nullptr && ReportFrom(observed, followed->id) == nullptr) {
      return Wait{kLeaderUnreachable,
                  fmt::format("{} follows {}, but {}; no membership is changed until the operator "
                              "reaches a leader",
                              voter.name, NameOf(*followed), Ailment(observed, NameOf(*followed)))};
    }
  }
  if (present == 0 && KubernetesSeesAQuorum(observed, voters)) {
    return Wait{kLeaderUnreachable,
                fmt::format("no member answers the operator, although their pods are ready; "
                            "check that it may reach port {}",
                            kAdminPort)};
  }
  const int quorum = Quorum(std::ssize(voters));
  if (present >= quorum) {
    return Wait{kNoLeader, fmt::format("the voters have not elected a leader; if this lasts, check "
                                       "that they reach each other on port {}",
                                       kPeerPort)};
  }
  if (IsStartingAsPlanned(observed)) {
    return Wait{kMembersStarting, fmt::to_string(fmt::join(ailments, "; "))};
  }
  return Wait{kQuorumLost,
              fmt::format("{} of {} can be reached, and a quorum is {} ({}). No membership "
                          "is changed; {}",
                          present, CountedVoters(std::ssize(voters)), quorum,
                          fmt::join(ailments, "; "), WayToQuorum(observed, voters))};
}

bool TakesClients(const Observed& observed, const ConfigMember& voter) {
  const Pod* pod = Find(observed.pods, voter.name);
  return IsHealthy(observed, voter.id) && pod != nullptr && pod->ready && !pod->terminating &&
         pod->role == Role::kVoter;
}

std::string WhyNoClients(const Observed& observed, const ConfigMember& voter) {
  if (!IsHealthy(observed, voter.id)) return Ailment(observed, NameOf(voter));
  return fmt::format("the pod of {} does not take clients yet", voter.name);
}

std::optional<Wait> Trouble(const Observed& observed) {
  const std::vector<ConfigMember> voters = Voters(Current(observed));
  for (const ConfigMember& voter : voters) {
    const std::optional<Loss> loss = LossOf(observed, voter);
    if (IsHealthy(observed, voter.id) && !loss) continue;
    return Wait{loss ? "MemberLost" : "MemberUnhealthy",
                fmt::format("{}; {}", loss ? loss->reason : Ailment(observed, NameOf(voter)),
                            Outlook(observed, voter))};
  }
  for (const ConfigMember& voter : voters) {
    if (TakesClients(observed, voter)) continue;
    return Wait{"PodNotReady", WhyNoClients(observed, voter)};
  }
  return std::nullopt;
}

}  // namespace quorate::plan

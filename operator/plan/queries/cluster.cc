#include "operator/plan/queries/cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

bool IsNew(const Member& member) {
  return member.phase == MemberPhase::kPlanned || member.phase == MemberPhase::kJoining;
}

Progress ProgressSeenBy(const Report& leader, MemberId id) {
  if (id == leader.id) return {.active = true, .caught_up = true};
  const Progress* progress = Find(leader.peers, id);
  return progress != nullptr ? *progress : Progress{};
}

std::string PodProblem(const Observed& observed, const std::string& member) {
  const std::string node_name = NodeOf(observed, member);
  if (const Node* node = Find(observed.nodes, node_name); node != nullptr && !node->ready) {
    return fmt::format("node {} is NotReady", node_name);
  }
  if (!node_name.empty() && !observed.nodes.contains(node_name)) {
    return fmt::format("node {} is missing", node_name);
  }
  const Pod* pod = Find(observed.pods, member);
  if (pod == nullptr) return observed.pvcs.contains(member) ? "it has no pod" : "it has no PVC";
  if (pod->terminating) return "its pod is terminating";
  if (!pod->problem.empty()) return pod->problem;
  if (!pod->ready) return "its pod is not ready";
  return fmt::format("its pod is ready, so check that the operator may reach port {}", kAdminPort);
}

}  // namespace

bool IsCurrent(const ByName<ManagedObject>& objects, const std::string& name) {
  const ManagedObject* object = Find(objects, name);
  return object != nullptr && object->current;
}

const ConfigMember* FindConfigMember(const Configuration& configuration, MemberId id) {
  return FindBy(configuration.entries, id, &ConfigMember::id);
}

const ConfigMember* FindLearner(const Configuration& configuration) {
  return FindBy(configuration.entries, false, &ConfigMember::voter);
}

std::vector<ConfigMember> Voters(const Configuration& configuration) {
  std::vector<ConfigMember> voters;
  std::ranges::copy_if(configuration.entries, std::back_inserter(voters), &ConfigMember::voter);
  return voters;
}

int CountVoters(const Configuration& configuration) {
  return std::ranges::count_if(configuration.entries, &ConfigMember::voter);
}

std::string NameOf(const ConfigMember& entry) {
  return entry.name.empty() ? Hex(Raw(entry.id)) : entry.name;
}

bool IsDue(const Observed& observed, const Step& step) {
  const BackoffEntry* entry = Find(observed.failed_steps, StepKeyOf(step));
  return entry == nullptr || entry->retry_due;
}

std::optional<Step> IfDue(const Observed& observed, Step step) {
  if (!IsDue(observed, step)) return std::nullopt;
  return step;
}

static Wait StepFailed(const BackoffEntry& entry) {
  return {"StepFailed", fmt::format("cannot {}: {}", entry.description, entry.error)};
}

Wait FailureOf(const Observed& observed, const Step& step) {
  return StepFailed(observed.failed_steps.at(StepKeyOf(step)));
}

Wait FirstFailure(const Observed& observed) {
  const auto description = [](const auto& entry) { return entry.second.description; };
  return StepFailed(std::ranges::min_element(observed.failed_steps, {}, description)->second);
}

const Member* FindMember(const State& state, MemberId id) {
  return FindBy(state.members, id, &Member::id);
}

Member* FindMember(State& state, MemberId id) { return FindBy(state.members, id, &Member::id); }

bool HasMember(const State& state, const std::string& name) {
  return FindBy(state.members, name, &Member::name) != nullptr;
}

std::vector<Member> NewMembers(const State& state) {
  std::vector<Member> new_members;
  std::ranges::copy_if(state.members, std::back_inserter(new_members), IsNew);
  return new_members;
}

bool IsNewMember(const State& state, MemberId id) {
  const Member* member = FindMember(state, id);
  return member != nullptr && IsNew(*member);
}

const MembershipChange* PendingChange(const State& state) {
  return state.operation && state.operation->pending ? &*state.operation->pending : nullptr;
}

std::vector<ConfigMember> RecordedVoters(const State& state) {
  std::vector<ConfigMember> voters;
  for (const Member& member : state.members) {
    if (member.phase == MemberPhase::kVoter) voters.push_back({member.id, member.name, true});
  }
  return voters;
}

bool IsFailedSpread(const Operation& operation) {
  return operation.kind == OperationKind::kSpread && !operation.cancel_reason.empty();
}

bool IsOperationStuck(const WithState& cluster) {
  const std::optional<Operation>& operation = cluster.state().operation;
  return operation && cluster.now() - operation->progressed_at > cluster.spec().unreachable_for;
}

const Report* ReportFrom(const WithState& cluster, MemberId id) {
  const Member* member = FindMember(cluster.state(), id);
  if (member == nullptr || member->phase == MemberPhase::kRemoved) return nullptr;
  return Find(cluster.reports(), member->name);
}

const Report* ServingReport(const WithState& cluster, MemberId id) {
  const Report* report = ReportFrom(cluster, id);
  const bool serving = report != nullptr && report->state == MemberState::kServing &&
                       !report->stalled() && report->cluster_id == cluster.state().cluster_id &&
                       report->id == id;
  return serving ? report : nullptr;
}

bool AwaitsAdmission(const WithState& cluster, const Member& new_member) {
  const Report* report = ReportFrom(cluster, new_member.id);
  if (report == nullptr) return false;
  return report->state == MemberState::kBlank ||
         (report->state == MemberState::kStarting && report->id == new_member.id);
}

std::vector<Member> VotersInDisruptionOrder(const WithLeader& cluster) {
  std::vector<Member> voters(cluster.state().members.rbegin(), cluster.state().members.rend());
  // A rebuilt state may list a voter that was never in the configuration.
  std::erase_if(voters, [&](const Member& member) {
    return member.phase != MemberPhase::kVoter ||
           FindConfigMember(cluster.configuration(), member.id) == nullptr;
  });
  std::ranges::stable_sort(voters, {}, [&](const Member& voter) {
    return std::pair(IsHealthy(cluster, voter.id), voter.id == cluster.leader().id);
  });
  return voters;
}

int StayingVoters(const WithLeader& cluster, const Operation& operation) {
  const auto stays = [&](const ConfigMember& entry) {
    return entry.voter && entry.id != operation.replaces;
  };
  return std::ranges::count_if(cluster.configuration().entries, stays);
}

bool OthersHoldAQuorum(const WithLeader& cluster, MemberId voter) {
  std::vector<ConfigMember> others = Voters(cluster.configuration());
  std::erase_if(others, [&](const ConfigMember& entry) { return entry.id == voter; });
  const auto active = [&](const ConfigMember& other) {
    return ProgressOf(cluster, other.id).active;
  };
  return std::ranges::count_if(others, active) >= Quorum(std::ssize(others));
}

Progress ProgressOf(const WithLeader& cluster, MemberId id) {
  return ProgressSeenBy(cluster.leader(), id);
}

bool IsHealthy(const WithState& cluster, MemberId id) {
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  return with_leader && ServingReport(cluster, id) != nullptr &&
         ProgressOf(*with_leader, id).active;
}

bool IsCorrupt(const WithLeader& cluster, MemberId id) {
  return cluster.leader().corrupt.contains(id);
}

bool IsCorruptionUnresolved(const WithLeader& cluster) {
  const Configuration& current = cluster.configuration();
  return std::ranges::any_of(cluster.leader().corrupt, [&](MemberId id) {
    return FindConfigMember(current, id) == nullptr && !current.removed.contains(id);
  });
}

bool VolumeGoesWithPod(const Observed& observed, const std::string& member) {
  const Pvc* pvc = Find(observed.pvcs, member);
  const Pod* pod = Find(observed.pods, member);
  return pvc != nullptr && pvc->terminating && pod != nullptr && !pod->node.empty() &&
         !pod->terminating && !pod->finished;
}

std::string NodeOf(const Observed& observed, const std::string& member) {
  const Pod* pod = Find(observed.pods, member);
  if (pod != nullptr && !pod->node.empty()) return pod->node;
  const Pvc* pvc = Find(observed.pvcs, member);
  return pvc != nullptr ? pvc->local_node : "";
}

bool IsNodeDown(const Observed& observed, const std::string& member) {
  const Node* node = Find(observed.nodes, NodeOf(observed, member));
  return node != nullptr && !node->ready;
}

bool HasStalledDisk(const Observed& observed, const std::string& member) {
  const Report* report = Find(observed.reports, member);
  return report != nullptr && report->stalled();
}

std::optional<std::string> DiskProblem(const std::string& member, const Report& report) {
  if (report.state == MemberState::kDiverged) {
    return fmt::format("{} has diverged: {}", member, report.reason);
  }
  if (report.stalled())
    return fmt::format("the disk of {} is stalled: a write to it hangs", member);
  if (Raw(report.doubt_index) == 0) return std::nullopt;
  return fmt::format("{} is in doubt: its log may have lost entries up to index {}", member,
                     Raw(report.doubt_index));
}

std::string UnhealthyReason(const Observed& observed, const std::string& member) {
  const Report* report = Find(observed.reports, member);
  if (report == nullptr) {
    return fmt::format("{} does not respond: {}", member, PodProblem(observed, member));
  }
  if (std::optional<std::string> problem = DiskProblem(member, *report)) return *problem;
  switch (report->state) {
    case MemberState::kBlank:
      return fmt::format("{} has a blank disk", member);
    case MemberState::kStarting:
      return fmt::format("{} has not caught up with a leader", member);
    case MemberState::kServing:
      return fmt::format("{} cannot reach a leader", member);
    default:
      return fmt::format("{} has stopped: {}", member, report->reason);
  }
}

bool LeadsAQuorum(const Report& report) {
  if (report.leader != report.id) return false;
  const Configuration& held = report.configuration;
  const auto votes = [&](const ConfigMember& entry) {
    return entry.voter && ProgressSeenBy(report, entry.id).active;
  };
  return std::ranges::count_if(held.entries, votes) >= Quorum(CountVoters(held));
}

}  // namespace quorate::plan

#include "operator/plan/facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "member/common/base/check.h"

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

bool LeadsAQuorum(const Report& report) {
  if (report.leader != report.id) return false;
  const Configuration& held = report.configuration;
  const auto votes = [&](const ConfigMember& entry) {
    return entry.voter && ProgressSeenBy(report, entry.id).active;
  };
  return std::ranges::count_if(held.entries, votes) >= Quorum(CountVoters(held));
}

std::string PodAilment(const Observed& observed, const std::string& member) {
  const std::string node_name = NodeOf(observed, member);
  if (const Node* node = Find(observed.nodes, node_name); node != nullptr && !node->ready) {
    return fmt::format("node {} is NotReady", node_name);
  }
  if (!node_name.empty() && !observed.nodes.contains(node_name)) {
    return fmt::format("node {} is missing", node_name);
  }
  const Pod* pod = Find(observed.pods, member);
  if (pod == nullptr) return observed.pvcs.contains(member) ? "it has no pod" : "it has no claim";
  if (pod->terminating) return "its pod is terminating";
  if (!pod->trouble.empty()) return pod->trouble;
  if (!pod->ready) return "its pod is not ready";
  return fmt::format("its pod is ready, so check that the operator may reach port {}", kAdminPort);
}

}  // namespace

bool IsCurrent(const ByName<Object>& objects, const std::string& name) {
  const Object* object = Find(objects, name);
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

std::vector<Member> Joiners(const State& state) {
  std::vector<Member> joiners;
  std::ranges::copy_if(state.members, std::back_inserter(joiners), IsNew);
  return joiners;
}

bool IsJoiner(const State& state, MemberId id) {
  const Member* member = FindMember(state, id);
  return member != nullptr && IsNew(*member);
}

const Change* PendingChange(const State& state) {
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
  return operation.kind == OperationKind::kSpread && !operation.called_off.empty();
}

bool IsStalled(const Observed& observed) {
  const std::optional<Operation>& operation = observed.state->operation;
  return operation &&
         observed.now - operation->progressed_at > observed.cluster.spec.unreachable_for;
}

const Report* ReportFrom(const Observed& observed, MemberId id) {
  const Member* member = FindMember(*observed.state, id);
  if (member == nullptr || member->phase == MemberPhase::kRemoved) return nullptr;
  return Find(observed.reports, member->name);
}

const Report* ServingReport(const Observed& observed, MemberId id) {
  const Report* report = ReportFrom(observed, id);
  const bool serving = report != nullptr && report->state == MemberState::kServing &&
                       !report->stalled() && report->cluster_id == observed.state->cluster_id &&
                       report->id == id;
  return serving ? report : nullptr;
}

bool AwaitsAdmission(const Observed& observed, const Member& joiner) {
  const Report* report = ReportFrom(observed, joiner.id);
  if (report == nullptr) return false;
  return report->state == MemberState::kBlank ||
         (report->state == MemberState::kStarting && report->id == joiner.id);
}

const Report* Leader(const Observed& observed) {
  const Report* leader = nullptr;
  for (const Member& member : observed.state->members) {
    const Report* report = ServingReport(observed, member.id);
    if (report == nullptr || !LeadsAQuorum(*report)) continue;
    if (leader == nullptr || report->term > leader->term) leader = report;
  }
  return leader;
}

const Configuration& Current(const Observed& observed) {
  const Report* leader = Leader(observed);
  QUORATE_CHECK(leader != nullptr, "a rule that needs a leader ran without one: cluster={}",
                observed.cluster.name);
  return leader->configuration;
}

std::string LeaderName(const Observed& observed) {
  return FindMember(*observed.state, Leader(observed)->id)->name;
}

std::vector<Member> VotersInTurn(const Observed& observed) {
  std::vector<Member> voters(observed.state->members.rbegin(), observed.state->members.rend());
  // A rebuilt state may take a claim for a voter's that the cluster has never heard of.
  std::erase_if(voters, [&](const Member& member) {
    return member.phase != MemberPhase::kVoter ||
           FindConfigMember(Current(observed), member.id) == nullptr;
  });
  std::ranges::stable_sort(voters, {}, [&](const Member& voter) {
    return std::pair(IsHealthy(observed, voter.id), voter.id == Leader(observed)->id);
  });
  return voters;
}

int StayingVoters(const Observed& observed, const Operation& operation) {
  const auto stays = [&](const ConfigMember& entry) {
    return entry.voter && entry.id != operation.replaces;
  };
  return std::ranges::count_if(Current(observed).entries, stays);
}

bool OthersHoldAQuorum(const Observed& observed, MemberId voter) {
  std::vector<ConfigMember> others = Voters(Current(observed));
  std::erase_if(others, [&](const ConfigMember& entry) { return entry.id == voter; });
  const auto active = [&](const ConfigMember& other) {
    return ProgressOf(observed, other.id).active;
  };
  return std::ranges::count_if(others, active) >= Quorum(std::ssize(others));
}

Progress ProgressOf(const Observed& observed, MemberId id) {
  return ProgressSeenBy(*Leader(observed), id);
}

bool IsHealthy(const Observed& observed, MemberId id) {
  return Leader(observed) != nullptr && ServingReport(observed, id) != nullptr &&
         ProgressOf(observed, id).active;
}

bool IsCorrupt(const Observed& observed, MemberId id) {
  return Leader(observed)->corrupt.contains(id);
}

bool IsCorruptionUnresolved(const Observed& observed) {
  const Configuration& current = Current(observed);
  return std::ranges::any_of(Leader(observed)->corrupt, [&](MemberId id) {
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

std::string Ailment(const Observed& observed, const std::string& member) {
  const Report* report = Find(observed.reports, member);
  if (report == nullptr) {
    return fmt::format("{} does not answer: {}", member, PodAilment(observed, member));
  }
  if (std::optional<std::string> problem = DiskProblem(member, *report)) return *problem;
  switch (report->state) {
    case MemberState::kBlank:
      return fmt::format("{} has a blank disk", member);
    case MemberState::kStarting:
      return fmt::format("{} has not caught up with a leader", member);
    case MemberState::kServing:
      return fmt::format("{} is not in touch with a leader", member);
    default:
      return fmt::format("{} has stopped: {}", member, report->reason);
  }
}

std::optional<std::string> Disagreement(const Observed& observed) {
  std::map<LogIndex, const Member*> holders;
  for (const Member& member : observed.state->members) {
    const Report* report = ServingReport(observed, member.id);
    if (report == nullptr) continue;
    const Configuration& held = report->configuration;
    const Member* first = holders.try_emplace(held.index, &member).first->second;
    if (observed.reports.at(first->name).configuration.entries != held.entries) {
      return fmt::format(
          "{} and {} hold different configurations at index {}, so all changes have stopped; "
          "compare `etcdctl member list` on each, and label the claim of the wrong one {}=true, "
          "which replaces it and keeps its data",
          first->name, member.name, Raw(held.index), kRetiredLabel);
    }
  }
  return std::nullopt;
}

std::optional<std::string> OldData(const Observed& observed) {
  LogIndex committed = observed.state->config_index;
  for (const auto& [name, report] : observed.reports) {
    if (report.cluster_id != observed.state->cluster_id) continue;
    committed = std::max(committed, report.configuration.index);
  }
  const Report& leader = *Leader(observed);
  if (leader.latest_config_index >= committed) return std::nullopt;
  return fmt::format(
      "the leader {} holds the configuration at index {}, but {} was committed. If this lasts, it "
      "runs on an old volume: label its claim {}=true, which stops it and keeps its data, or, if "
      "all volumes were restored on purpose, delete ConfigMap {}",
      LeaderName(observed), Raw(leader.latest_config_index), Raw(committed), kRetiredLabel,
      StateName(observed.cluster));
}

bool Confirms(const Observed& observed, MemberId id) {
  const Report* report = ServingReport(observed, id);
  const Configuration& current = Current(observed);
  return report != nullptr && report->configuration.index == current.index &&
         report->configuration.entries == current.entries;
}

bool MajorityConfirms(const Observed& observed) {
  const std::vector<ConfigMember> voters = Voters(Current(observed));
  const auto confirms = [&](const ConfigMember& entry) { return Confirms(observed, entry.id); };
  return std::ranges::count_if(voters, confirms) >= Quorum(std::ssize(voters));
}

std::vector<std::string> Confirming(const Observed& observed, bool confirming) {
  std::vector<std::string> names;
  for (const Member& member : observed.state->members) {
    if (FindConfigMember(Current(observed), member.id) == nullptr) continue;
    if (Confirms(observed, member.id) == confirming) names.push_back(member.name);
  }
  return names;
}

bool IsIneffective(const Observed& observed) {
  const Change* change = PendingChange(*observed.state);
  if (change == nullptr || change->action == Action::kBootstrap) return false;
  const Configuration& current = Current(observed);
  if (const LogIndex* index = Find(current.receipts, change->request_id)) {
    return *index == current.index && current.entries != change->intended;
  }
  return observed.acknowledged == change->request_id &&
         Leader(observed)->latest_config_index <= current.index;
}

}  // namespace quorate::plan

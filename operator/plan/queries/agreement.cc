#include "operator/plan/queries/agreement.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<std::string> Disagreement(const WithState& cluster) {
  std::map<LogIndex, const Member*> holders;
  for (const Member& member : cluster.state().members) {
    const Report* report = ServingReport(cluster, member.id);
    if (report == nullptr) continue;
    const Configuration& held = report->configuration;
    const Member* first = holders.try_emplace(held.index, &member).first->second;
    if (cluster.reports().at(first->name).configuration.entries != held.entries) {
      return fmt::format(
          "{} and {} hold different configurations at index {}, so all changes have stopped; "
          "compare `etcdctl member list` on each, and label the PVC of the wrong one {}=true, "
          "which replaces it and keeps its data",
          first->name, member.name, Raw(held.index), kRetiredLabel);
    }
  }
  return std::nullopt;
}

std::optional<std::string> WhyLeaderIsBehind(const WithLeader& cluster) {
  LogIndex committed = cluster.state().config_index;
  for (const auto& [name, report] : cluster.reports()) {
    if (report.cluster_id != cluster.state().cluster_id) continue;
    committed = std::max(committed, report.configuration.index);
  }
  const Report& leader = cluster.leader();
  if (leader.latest_config_index >= committed) return std::nullopt;
  return fmt::format(
      "the leader {} holds the configuration at index {}, but {} was committed. If this lasts, it "
      "runs on an old volume: label its PVC {}=true, which stops it and keeps its data, or, if all "
      "volumes were restored on purpose, delete ConfigMap {}",
      cluster.leader_name(), Raw(leader.latest_config_index), Raw(committed), kRetiredLabel,
      StateName(cluster.resource()));
}

bool Confirms(const WithLeader& cluster, MemberId id) {
  const Report* report = ServingReport(cluster, id);
  const Configuration& current = cluster.configuration();
  return report != nullptr && report->configuration.index == current.index &&
         report->configuration.entries == current.entries;
}

bool MajorityConfirms(const WithLeader& cluster) {
  const std::vector<ConfigMember> voters = Voters(cluster.configuration());
  const auto confirms = [&](const ConfigMember& entry) { return Confirms(cluster, entry.id); };
  return std::ranges::count_if(voters, confirms) >= Quorum(std::ssize(voters));
}

std::vector<std::string> Confirming(const WithLeader& cluster, bool confirming) {
  std::vector<std::string> names;
  for (const Member& member : cluster.state().members) {
    if (FindConfigMember(cluster.configuration(), member.id) == nullptr) continue;
    if (Confirms(cluster, member.id) == confirming) names.push_back(member.name);
  }
  return names;
}

bool IsIneffective(const WithLeader& cluster) {
  const MembershipChange* change = PendingChange(cluster.state());
  if (change == nullptr || change->action == Action::kBootstrap) return false;
  const Configuration& current = cluster.configuration();
  if (const LogIndex* index = Find(current.receipts, change->request_id)) {
    return *index == current.index && current.entries != change->intended;
  }
  return cluster.observed().acknowledged == change->request_id &&
         cluster.leader().latest_config_index <= current.index;
}

}  // namespace quorate::plan

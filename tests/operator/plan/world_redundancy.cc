// The part of World that checks that the operator never lowers redundancy. It judges by what is
// true, and shares no code with plan/queries/redundancy.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>

#include "operator/plan/queries/cluster.h"
#include "tests/operator/plan/world.h"

namespace quorate::plan {
namespace {

// `places` has an entry for each voter.
int FailuresThatLeaveAQuorum(const std::vector<std::string>& places) {
  const std::set<std::string> distinct(places.begin(), places.end());
  int fatal = std::ssize(distinct);
  for (unsigned failed = 0; failed < 1U << distinct.size(); ++failed) {
    const auto is_up = [&](const std::string& place) {
      return (failed >> std::distance(distinct.begin(), distinct.find(place)) & 1) == 0;
    };
    if (std::ranges::count_if(places, is_up) < Quorum(std::ssize(places))) {
      fatal = std::min(fatal, std::popcount(failed));
    }
  }
  return fatal - 1;
}

// A voter that serves is restarted off a drained node only if another node is as good.
void CheckRestart(const World& world, const Delete& deletion) {
  const Observed& kube = world.kube;
  const Group& group = world.group;
  const std::optional<Operation>& operation = kube.state->operation;
  const ConfigMember* entry =
      operation ? FindConfigMember(group.latest, operation->restarts) : nullptr;
  if (entry == nullptr || deletion.kind != ObjectKind::kPod || deletion.name != entry->name) return;
  if (kube.cluster.spec.hibernated || group.leader.empty() || !group.IsActive(*entry)) return;
  std::vector<std::string> nodes;
  std::vector<std::string> zones;
  for (const std::string& voter : world.VoterNames()) {
    if (!kube.nodes.contains(NodeOf(kube, voter))) return;
    if (voter == entry->name) continue;
    nodes.push_back(NodeOf(kube, voter));
    zones.push_back(kube.nodes.at(nodes.back()).zone);
  }
  if (kube.nodes.at(NodeOf(kube, entry->name)).drain.empty() || !kube.pods.at(entry->name).ready)
    return;
  const Tolerance before = world.Survived(world.VoterNames());
  const auto with = [](std::vector<std::string> places, const std::string& place) {
    places.push_back(place);
    return FailuresThatLeaveAQuorum(places);
  };
  const auto is_as_good = [&](const auto& entry) {
    const auto& [name, node] = entry;
    return node.ready && node.drain.empty() && with(nodes, name) >= before.nodes &&
           with(zones, node.zone) >= before.zones;
  };
  EXPECT_TRUE(std::ranges::any_of(kube.nodes, is_as_good)) << entry->name << " has nowhere to go";
}

}  // namespace

// Empty if it has no node that exists.
std::string World::PlaceOf(const std::string& member) const {
  const std::string node = plan::NodeOf(kube, member);
  return kube.nodes.contains(node) ? node : "";
}

Tolerance World::Survived(const std::set<std::string>& voters) const {
  std::vector<std::string> nodes;
  std::vector<std::string> zones;
  for (const std::string& voter : voters) {
    nodes.push_back(PlaceOf(voter));
    zones.push_back(nodes.back().empty() ? "" : kube.nodes.at(nodes.back()).zone);
  }
  return {FailuresThatLeaveAQuorum(nodes), FailuresThatLeaveAQuorum(zones)};
}

// While the voters that it began with are sound, an operation must end no worse than they are.
void World::CheckVoters(const model::MembershipChange& change) const {
  const Operation& operation = *kube.state->operation;
  if (group.corrupt.contains(MemberId{})) {
    EXPECT_EQ(change.action, Action::kRemove) << change.subject.name << " copies a suspect";
    EXPECT_TRUE(!change.subject.voter || !operation.request.empty())
        << "nobody chose to remove " << change.subject.name;
    return;
  }
  const auto is_sound = [&](const std::string& name) {
    const ConfigMember* entry = FindBy(group.latest.entries, name, &ConfigMember::name);
    const Pvc* pvc = Find(kube.pvcs, name);
    return entry != nullptr && group.IsActive(*entry) && !group.corrupt.contains(entry->id) &&
           pvc != nullptr && !pvc->terminating && !PlaceOf(name).empty();
  };
  const int size = kube.cluster.spec.replicas;
  if (!change.subject.voter || settled_voters_.empty() || std::ssize(settled_voters_) > size)
    return;
  if (!std::ranges::all_of(settled_voters_, is_sound)) return;

  std::set<std::string> after;
  for (const ConfigMember& entry : change.intended) {
    if (entry.voter && entry.id != operation.replaces) after.insert(entry.name);
  }
  // Among seven voters, the removal comes before the promotion.
  const ConfigMember* learner = FindLearner(group.latest);
  if (learner != nullptr && std::ssize(after) < size) after.insert(learner->name);
  if (std::ssize(after) != size || !std::ranges::all_of(after, is_sound)) return;
  const std::string act = Describe(ChangeMembership{.change = change});
  EXPECT_GE(Survived(after).nodes, Survived(settled_voters_).nodes) << act << " crowds a node";
  EXPECT_GE(Survived(after).zones, Survived(settled_voters_).zones) << act << " crowds a zone";
}

void World::CheckCopies(const Delete& deletion) const {
  const std::string& name = deletion.name;
  const Pvc* pvc = Find(kube.pvcs, name);
  if (pvc == nullptr || !HasMember(*kube.state, name)) return;
  if (deletion.kind == ObjectKind::kPod && pvc->terminating) {
    EXPECT_FALSE(VoterNames().contains(name) && group.running.contains(name))
        << "the data of " << name << " goes with its pod";
  }
  const Tolerance* before = Find(before_replacing_, name);
  const Node* node = Find(kube.nodes, pvc->local_node);
  const bool lost = !pvc->local_node.empty() && (node == nullptr || node->out_of_service);
  if (deletion.kind != ObjectKind::kPvc || before == nullptr || lost || pvc->volume_gone) return;
  const int most = kube.cluster.spec.replicas / 2;
  const Tolerance now = Survived(VoterNames());
  EXPECT_GE(now.nodes, std::min(before->nodes, most)) << "the PVC of " << name << " goes early";
  EXPECT_GE(now.zones, std::min(before->zones, most)) << "the PVC of " << name << " goes early";
}

void World::CheckRedundancy(const Step& step) {
  if (!kube.state || kube.cluster.deleting) return;
  const std::set<std::string> voters = VoterNames();
  const std::optional<Operation>& operation = kube.state->operation;
  const bool one_too_many = voters.size() % 2 == 0 && std::ssize(voters) > spec().replicas;
  if (!operation && !one_too_many) settled_voters_ = voters;
  if (const auto* deletion = std::get_if<Delete>(&step)) {
    CheckCopies(*deletion);
    CheckRestart(*this, *deletion);
  }
  const auto* change = std::get_if<ChangeMembership>(&step);
  if (change != nullptr && operation) CheckVoters(change->change);
  // Its replacement was cancelled, and it now leaves with a shrink.
  if (change != nullptr && operation && operation->kind == OperationKind::kShrink) {
    before_replacing_.erase(change->change.subject.name);
  }

  const auto* save = std::get_if<SaveState>(&step);
  if (save == nullptr || operation || !save->state.operation) return;
  const ConfigMember* replaced = FindConfigMember(group.latest, save->state.operation->replaces);
  if (replaced == nullptr) return;
  if (save->state.operation->reason.ends_with("was deleted")) {
    EXPECT_EQ(PlaceOf(replaced->name), "") << save->state.operation->reason;
  }
  const auto has_place = [&](const std::string& voter) { return !PlaceOf(voter).empty(); };
  const bool counts = group.IsIntact(*replaced) && std::ranges::all_of(voters, has_place);
  // Of several plans to replace it, any may be the one that is saved.
  const Tolerance now = counts ? Survived(voters) : Tolerance();
  Tolerance& before = before_replacing_.try_emplace(replaced->name, now).first->second;
  before = {std::min(before.nodes, now.nodes), std::min(before.zones, now.zones)};
}

}  // namespace quorate::plan

// Plan under seeded faults that leave a majority of the disks.
#include <algorithm>

#include "operator/model/quantity.h"
#include "operator/plan/queries/cluster.h"
#include "tests/operator/plan/fixture.h"
#include "tests/operator/plan/flaky_operator.h"

namespace quorate::plan {
namespace {

// As many as the most voters, so that a replacement may have to share one.
constexpr int kNodes = 7;
constexpr int kRoundsWithFaults = 1000;

class Simulation {
 public:
  explicit Simulation(uint64_t seed) : world_(kNodes, seed) {
    world_.spec().unreachable_for = std::chrono::seconds(10);
    world_.spec().spread = Chance(50) ? Spread::kRequired : Spread::kPreferred;
    world_.lag_percent = 30;
    world_.local_volumes = Chance(70);
    world_.expandable_classes = {"elastic"};
    world_.broken_images = {"broken"};
    // Under spread: Required, the model's scheduler knows nothing of zones.
    if (world_.spec().spread == Spread::kPreferred && Chance(50)) {
      world_.kube.zones = 3;
      int i = 0;
      for (auto& [name, node] : world_.kube.nodes) node.zone = fmt::format("zone{}", i++ % 3);
    }
    sound_nodes_ = world_.kube.nodes;
  }

  void Advance() {
    if (Chance(4)) Break();
    if (Chance(2)) Maintain();
    if (Chance(2)) Mend();
    if (Chance(35)) world_.Tick();
    operator_.Pass();
  }

  int fast_passes() const { return world_.fast_passes(); }

  void ExpectToSettle() {
    Mend();
    operator_.DeliverLateActs();
    ASSERT_TRUE(world_.Settle());
    // A Spread that found no room is tried again, and only then do the old PVCs go.
    world_.kube.now += std::chrono::hours(1);
    ASSERT_TRUE(world_.Settle());
    world_.lag_percent = 0;
    const int acts = world_.acts;
    world_.Run(30);
    EXPECT_EQ(world_.acts, acts);

    const std::set<std::string> voters = world_.VoterNames();
    EXPECT_EQ(std::ssize(voters), world_.spec().replicas);
    EXPECT_EQ(world_.group.latest.entries.size(), voters.size());
    EXPECT_EQ(world_.group.running, voters);
    EXPECT_EQ(world_.kube.pods.size(), voters.size());
    for (const auto& [name, pvc] : world_.kube.pvcs) {
      EXPECT_TRUE(voters.contains(name) || (pvc.retired && !pvc.kept.empty())) << name;
    }
    for (const std::string& name : only_copies_) {
      const Pvc* pvc = Find(world_.kube.pvcs, name);
      EXPECT_TRUE(pvc != nullptr && !pvc->terminating && !pvc->kept.empty()) << name;
    }
    EXPECT_EQ(world_.kube.budget->min_available, Quorum(world_.spec().replicas));
    EXPECT_EQ(world_.Status().phase, "Healthy");
    ExpectSpecRealised();
  }

  std::vector<std::string> TakeChanges() { return world_.TakeChanges(); }

 private:
  void ExpectSpecRealised() {
    const Observed seen = world_.ReadKubernetes().observed;
    const Spec& spec = seen.cluster.spec;
    for (const auto& [name, pod] : seen.pods) {
      EXPECT_FALSE(pod.outdated) << name;
      EXPECT_EQ(pod.volume_bytes, Bytes(spec.storage_size)) << name;
      EXPECT_EQ(seen.pvcs.at(name).storage_class, spec.storage_class.value_or("standard"));
    }
    for (const RequestRecord& taken : seen.state->requests)
      EXPECT_NE(taken.outcome, Outcome::kRunning);
    EXPECT_THAT(world_.group.no_space, IsEmpty());
    EXPECT_THAT(world_.group.corrupt, IsEmpty());
  }

  bool Chance(int percent) { return world_.Chance(percent); }

  template <typename Map>
  std::string AnyOf(const Map& map) {
    return map.empty() ? "" : std::next(map.begin(), world_.random() % map.size())->first;
  }

  // No operator can heal a cluster that has lost a majority of its disks.
  bool CanSpare(const std::string& name) {
    if (!world_.kube.state || !world_.state().bootstrapped) return false;
    const auto lasts = [&](const ConfigMember& voter) {
      const Pvc* pvc = Find(world_.kube.pvcs, voter.name);
      return voter.name != name && world_.group.IsIntact(voter) && pvc && !pvc->terminating &&
             !world_.group.corrupt.contains(voter.id);
    };
    const std::vector<ConfigMember> voters = Voters(world_.group.latest);
    return std::ranges::count_if(voters, lasts) >= Quorum(std::ssize(voters));
  }

  // The state records the member as a voter, and its disk is intact.
  bool IsEstablishedVoter(const std::string& name) {
    const Member* member = FindBy(world_.state().members, name, &Member::name);
    const ConfigMember* entry =
        member != nullptr ? FindConfigMember(world_.group.latest, member->id) : nullptr;
    return entry != nullptr && entry->voter && member->voted && world_.group.IsIntact(*entry);
  }

  bool IsOnDeletedNode(const Pvc& pvc) {
    return !pvc.local_node.empty() && !world_.kube.nodes.contains(pvc.local_node);
  }

  void BreakMember(const std::string& name) {
    Pvc& pvc = world_.kube.pvcs.at(name);
    if (only_copies_.contains(name)) return;
    const int fault = static_cast<int>(world_.random() % 8);
    if (fault == 6) world_.group.stalled.insert(name);
    if (fault == 0) world_.hidden.insert(name);
    if (fault == 1) world_.group.cut_off.insert(name);
    if (fault == 2 && world_.kube.pods.contains(name) && !pvc.terminating) {
      world_.kube.pods.at(name).terminating = true;
    }
    if (!pvc.bound || !CanSpare(name)) return;
    if (fault == 3) world_.group.Format(name);
    if (fault == 4) world_.group.disks.at(name).damaged = true;
    if (fault == 5 && world_.VoterNames().contains(name)) pvc.terminating = true;
    if (fault == 7 && !pvc.terminating && !IsOnDeletedNode(pvc) && IsEstablishedVoter(name)) {
      world_.group.disks.at(name).diverged = true;
      only_copies_.insert(name);
      // So that it is often removed before anyone has seen that it has diverged.
      if (Chance(50)) world_.hidden.insert(name);
    }
  }

  // As `kubectl delete pvc -l ...` does. The members run on, and only the operator would stop them.
  void DeleteAllPvcs() {
    operator_.DeliverLateActs();
    const std::set<std::string> voters = world_.VoterNames();
    const auto runs_on = [&](const std::string& name) {
      const Pod* pod = Find(world_.kube.pods, name);
      return pod != nullptr && !pod->terminating && world_.group.running.contains(name) &&
             world_.kube.nodes.contains(pod->node) && !only_copies_.contains(name);
    };
    if (!std::ranges::all_of(voters, runs_on)) return;
    for (const std::string& name : voters) world_.kube.pvcs.at(name).terminating = true;
    if (Chance(50)) world_.spec().hibernated = true;
  }

  // Its pods go with it, and it is registered again later.
  void DeleteNode(const std::string& node) {
    for (const auto& [name, pvc] : world_.kube.pvcs) {
      if (plan::NodeOf(world_.kube, name) != node) continue;
      if (pvc.terminating || only_copies_.contains(name)) return;
    }
    if (world_.kube.nodes.size() == 1) return;
    world_.kube.nodes.erase(node);
  }

  void FreezeNodeCache() {
    operator_.stale_nodes = world_.kube.nodes;
    if (Chance(70)) operator_.stale_nodes->erase(AnyOf(world_.kube.nodes));
  }

  void Break() {
    const int fault = static_cast<int>(world_.random() % 25);
    const std::string member = AnyOf(world_.kube.pvcs);
    if (fault < 9 && !member.empty()) BreakMember(member);
    if (fault >= 9 && fault < 12) world_.SetPower(AnyOf(world_.kube.nodes), false);
    if (fault >= 12 && fault < 16) world_.spec().replicas = 1 + 2 * (world_.random() % 4);
    if (fault == 16) world_.FillAllNodes();
    if (fault == 17) world_.group.honesty = Group::Honesty::kDropsIt;
    if (fault == 18) world_.group.honesty = Group::Honesty::kLeavesOnlyAReceipt;
    if (!world_.kube.state || !world_.state().bootstrapped) return;
    if (fault == 22) DeleteAllPvcs();
    if (fault == 23) DeleteNode(AnyOf(world_.kube.nodes));
    if (fault == 24) FreezeNodeCache();
    if (fault == 20) world_.ReplaceState(std::nullopt);
    if (fault == 21) world_.kube.budget.reset();
  }

  void Drain(const std::string& node) {
    world_.kube.nodes.at(node).drain = Chance(50) ? "is cordoned" : "has a taint";
    for (const auto& [name, pod] : world_.kube.pods) {
      const Pvc* pvc = Find(world_.kube.pvcs, name);
      if (pod.node == node && pvc != nullptr && !pvc->terminating) world_.Evict(name);
    }
  }

  // Most of a pool, so that the nodes that are left often hold voters already.
  void CordonMany() {
    for (auto& [name, node] : world_.kube.nodes) {
      if (Chance(75)) node.drain = "is cordoned";
    }
  }

  void RaiseAlarm(const std::string& member) {
    const Group::Disk* disk = Find(world_.group.disks, member);
    if (disk == nullptr || !world_.VoterNames().contains(member)) return;
    const MemberId id = world_.kube.pvcs.at(member).member_id;
    if (Chance(50)) {
      world_.group.no_space.insert(id);
    } else if (world_.group.corrupt.empty() && Chance(50)) {
      world_.group.corrupt.insert(MemberId{});
    } else if (world_.group.corrupt.empty() && world_.VoterNames().size() >= 3 &&
               CanSpare(member)) {
      world_.group.corrupt.insert(id);
    }
  }

  // What owners and their tools do to a cluster on purpose.
  void Maintain() {
    if (!world_.kube.state || !world_.state().bootstrapped) return;
    Spec& spec = world_.spec();
    const std::string member = AnyOf(world_.kube.pvcs);
    const std::string name = fmt::format("op-{}", world_.kube.requests.size());
    const int deed = static_cast<int>(world_.random() % 15);
    if (deed < 2) spec.image = fmt::format("quorate:{}", world_.random() % 3);
    if (deed == 2) spec.image = "broken";
    if (deed == 3) spec.storage_size = std::to_string(Bytes(spec.storage_size) + 1000);
    if (deed == 4) spec.storage_class = Chance(50) ? "elastic" : "standard";
    if (deed == 5) spec.hibernated = true;
    if (deed == 6 || deed == 7) Drain(AnyOf(world_.kube.nodes));
    if (deed == 8 || deed == 12) RaiseAlarm(member);
    if (deed > 12) CordonMany();
    if (deed < 9 || deed > 11) return;
    constexpr std::array kTypes = {RequestType::kRestart, RequestType::kReplaceMember,
                                   RequestType::kMoveLeader};
    world_.kube.requests.push_back(
        {.name = name, .uid = name, .type = kTypes.at(deed - 9), .member = member});
  }

  void Mend() {
    world_.kube.nodes = sound_nodes_;
    operator_.stale_nodes.reset();
    world_.group.corrupt.erase(MemberId{});
    if (world_.spec().image == "broken") world_.spec().image.clear();
    world_.spec().hibernated = false;
    world_.full_nodes.clear();
    world_.hidden.clear();
    world_.group.cut_off.clear();
    world_.group.stalled.clear();
    world_.group.honesty = Group::Honesty::kApplies;
  }

  World world_;
  FlakyOperator operator_{world_};
  ByName<Node> sound_nodes_;
  std::set<std::string> only_copies_;  // The members that have diverged.
};

TEST(PlanSimulation, KeepsDataUnderFaultsAndThenSettles) {
  std::set<std::string> kinds_of_change;
  int fast_passes = 0;
  const bool many = ForEachSeed([&](uint64_t seed) {
    Simulation simulation(seed);
    for (int i = 0; i < kRoundsWithFaults && !HasFailure(); ++i) simulation.Advance();
    fast_passes += simulation.fast_passes();
    simulation.ExpectToSettle();
    for (const std::string& change : simulation.TakeChanges()) {
      kinds_of_change.insert(change.substr(0, change.find(' ')));
    }
  });
  if (!many) return;
  EXPECT_GT(fast_passes, 0) << "no fault met the fast path";
  EXPECT_THAT(kinds_of_change,
              ElementsAre("AddLearner", "Found", "MoveLeader", "Promote", "Remove"));
}

}  // namespace
}  // namespace quorate::plan

// Recoveries and restores under seeded faults, which here may destroy any number of members. Other
// clusters write to the same prefix, the bucket fails, and the operator's clock jumps.
// Data::SwitchTo checks each new cluster's history.
#include <algorithm>

#include "operator/plan/queries/cluster.h"
#include "operator/plan/recovery/quorum_loss.h"
#include "tests/operator/plan/flaky_operator.h"
#include "tests/operator/plan/recovery_fixture.h"

namespace quorate::plan {
namespace {

class Disasters {
 public:
  explicit Disasters(uint64_t seed) : world_(7, seed), operator_(world_) {
    Spec& spec = world_.spec();
    spec.unreachable_for = std::chrono::seconds(10);
    spec.spread = world_.Chance(50) ? Spread::kRequired : Spread::kPreferred;
    spec.backup = Backup{kStore};
    spec.quorum_loss = QuorumLossPolicy::kFromSurvivorThenBackup;
    world_.lag_percent = 30;
  }

  void Advance() {
    if (world_.Chance(4)) Strike();
    if (world_.Chance(1)) Mend();
    if (world_.Chance(35)) world_.Tick();
    operator_.Pass([this](const Step& step) { Check(step); });
    for (const auto& [name, pvc] : world_.kube.pvcs) {
      if (pvc.retired && !condemned_.contains(name)) retired_.insert(name);
    }
  }

  int fast_passes() const { return world_.fast_passes(); }

  void ExpectToSettle() {
    Mend();
    operator_.DeliverLateActs();
    AnswerRefusals();
    ASSERT_TRUE(world_.Settle());
    EXPECT_EQ(world_.data.read_only, "");
    EXPECT_EQ(world_.state().ancestry, world_.data.ancestry);
    const std::set<std::string> voters = world_.VoterNames();
    EXPECT_EQ(std::ssize(voters), world_.spec().replicas);
    EXPECT_EQ(world_.group.running, voters);
    for (const auto& [name, pvc] : world_.kube.pvcs) {
      EXPECT_NE(pvc.retired, voters.contains(name)) << name;
    }
    for (const std::string& name : retired_) EXPECT_TRUE(world_.kube.pvcs.contains(name)) << name;
    for (const Request& request : world_.kube.requests) {
      EXPECT_NE(FindRequestRecord(world_.state(), request.uid)->outcome, Outcome::kRunning);
    }
    EXPECT_THAT(world_.state().retired, IsEmpty());
  }

  const std::vector<Event>& events() const { return world_.events; }

 private:
  // A person does what the message says. Nothing else may need one.
  void AnswerRefusals() {
    // Each order that is lost on its way to a seed member costs up to five minutes.
    constexpr int kSeconds = 3600;
    for (int i = 0; i < kSeconds && (i < 30 || world_.state().recovery); ++i) {
      world_.Run(1);
      // A change that was in progress leaves the loss unproven.
      const bool unproven = i == 29 && !world_.state().recovery && world_.Status().quorum_loss;
      if (unproven) {
        EXPECT_NE(PendingChange(world_.state()), nullptr);
        world_.AskToRecover(RequestType::kRecoverQuorum);
        world_.Run(1);
      }
      const bool refused =
          world_.ConditionOf("Ready").message.find("name a timeline") != std::string::npos;
      if (refused && IsFencedOff(world_.state()) &&
          RunningRequest(world_.state(), RequestType::kRestore) == nullptr) {
        world_.AskToRecover(RequestType::kRestore, world_.data.last_shipped);
      }
    }
  }

  void ExpectNoNewerArchive(const Origin& origin) const {
    const State& state = *world_.kube.state;
    const auto agreed = [&](const RequestRecord& taken) {
      return taken.request.type == RequestType::kRecoverQuorum &&
             taken.request.cluster_id == state.cluster_id && taken.outcome != Outcome::kRefused;
    };
    const Point* shipped = Find(world_.data.bucket.ends, state.cluster_id);
    if (shipped == nullptr || std::ranges::any_of(state.requests, agreed)) return;
    EXPECT_FALSE(IsNewer(*shipped, origin.point)) << "a policy gave up what the archive holds";
  }

  bool IsWrittenOff(const std::string& member) const {
    const Pvc* pvc = Find(world_.kube.pvcs, member);
    return pvc == nullptr || world_.kube.nodes.at(pvc->local_node).out_of_service;
  }

  void ExpectQuorumGone() const {
    const std::vector<ConfigMember> voters = Voters(world_.group.latest);
    const auto remains = [&](const ConfigMember& voter) {
      return world_.group.IsIntact(voter) && !IsWrittenOff(voter.name);
    };
    EXPECT_LT(std::ranges::count_if(voters, remains), Quorum(std::ssize(voters)));
  }

  void ExpectNoNewerSurvivor(const Origin& origin) const {
    for (const ConfigMember& voter : Voters(world_.group.latest)) {
      const bool answers = world_.group.running.contains(voter.name) &&
                           !world_.hidden.contains(voter.name) &&
                           !world_.group.stalled.contains(voter.name);
      if (!answers || !world_.group.IsIntact(voter)) continue;
      EXPECT_FALSE(IsNewer(world_.data.End(voter.name), origin.point)) << voter.name;
    }
  }

  // All of these steps need a live read.
  void Check(const Step& step) {
    const auto* deletion = std::get_if<Delete>(&step);
    if (deletion != nullptr && deletion->kind == ObjectKind::kPvc)
      condemned_.insert(deletion->name);
    const auto* save = std::get_if<SaveState>(&step);
    if (save == nullptr || !save->event) return;
    if (save->event->reason == "RecoverQuorum") ExpectQuorumGone();
    if (save->event->reason == "Refounded" &&
        save->state.operation->kind == OperationKind::kRecoverQuorum) {
      ExpectNoNewerSurvivor(*save->state.origin);
      ExpectNoNewerArchive(*save->state.origin);
    }
  }

  // Nothing can bring back a cluster that is lost before its first snapshot, unless it came from
  // the archive.
  bool IsArchived() {
    const State& state = world_.state();
    const bool restored = state.origin && state.origin->kind == OriginKind::kArchive;
    return (restored || world_.data.bucket.ends.contains(state.cluster_id)) && !state.recovery;
  }

  void StrikeMember(const std::string& name) {
    const Pvc& pvc = world_.kube.pvcs.at(name);
    if (!pvc.bound) return;
    const int fault = static_cast<int>(world_.random() % 9);
    if (fault == 8) world_.group.stalled.insert(name);
    if (fault == 0) world_.hidden.insert(name);
    if (fault == 1) world_.group.cut_off.insert(name);
    if (fault == 2) world_.SetPower(pvc.local_node, false);
    if (fault == 3 && world_.kube.pods.contains(name)) world_.kube.pods.at(name).terminating = true;
    const NewCluster* new_cluster = NewClusterOf(world_.state());
    const bool copying = new_cluster != nullptr && new_cluster->seed_member.name == name &&
                         Raw(world_.group.disks.at(name).id) == 0;
    if (!IsArchived() && !copying) return;
    if (fault == 4) world_.group.Format(name);
    if (fault == 5) world_.group.disks.at(name).damaged = true;
    if (fault == 6 || fault == 7) world_.Destroy(name);
  }

  // The archive has writes that the only survivor lacks, and cannot be read for now.
  void LeaveStaleSurvivor() {
    std::set<std::string> voters = world_.VoterNames();
    world_.group.cut_off.insert(voters.extract(voters.begin()).value());
    world_.Tick();
    for (const std::string& name : voters) {
      if (world_.group.disks.contains(name)) world_.group.Format(name);
    }
    world_.data.bucket_down = true;
  }

  void Strike() {
    if (!world_.kube.state || !world_.state().bootstrapped) return;
    const int fault = static_cast<int>(world_.random() % 24);
    if (fault == 0) world_.data.bucket_down = true;
    if (fault == 1) world_.AskToRecover(RequestType::kRestore);
    if (fault == 2) world_.AskToRecover(RequestType::kRecoverQuorum);
    if (fault == 3) world_.spec().replicas = 1 + 2 * static_cast<int>(world_.random() % 3);
    if (fault == 4) world_.data.bucket.Rehearse(world_.data.ancestry.timeline);
    if (fault == 5) world_.data.bucket.RunCopyOfVolumes(world_.data.ancestry.timeline);
    if (fault == 6) world_.data.refusal = "the key is wrong";
    if (fault == 7) world_.kube.now += std::chrono::seconds(world_.Chance(50) ? 90 : -90);
    if (fault == 8 || fault == 9) {
      const int64_t revision = world_.data.last_shipped.revision.value_or(1);
      world_.AskToRecover(RequestType::kRestore, {.revision = std::max<int64_t>(revision - 5, 1)});
    }
    if (fault == 10 && IsArchived()) LeaveStaleSurvivor();
    if (fault < 11) return;
    for (const Member& member : AllMembers(world_.state())) {
      if (world_.kube.pvcs.contains(member.name) && world_.Chance(35)) StrikeMember(member.name);
    }
  }

  void Mend() {
    for (auto& [name, node] : world_.kube.nodes) node = {.zone = node.zone, .ready = true};
    world_.hidden.clear();
    world_.group.cut_off.clear();
    world_.group.stalled.clear();
    world_.data.bucket_down = false;
    world_.data.refusal.clear();
  }

  World world_;
  FlakyOperator operator_;
  std::set<std::string> retired_;
  // PVCs whose deletion was decided, and may arrive only after a recovery has retired them.
  std::set<std::string> condemned_;
};

TEST(RecoverySimulation, ActsOnlyOnProofTakesTheNewestDataAndThenSettles) {
  constexpr int kRounds = 1000;
  std::set<std::string> reasons;
  int fast_passes = 0;
  const bool many = ForEachSeed([&](uint64_t seed) {
    Disasters disasters(seed);
    for (int i = 0; i < kRounds && !HasFailure(); ++i) disasters.Advance();
    fast_passes += disasters.fast_passes();
    disasters.ExpectToSettle();
    for (const Event& event : disasters.events()) reasons.insert(event.reason);
  });
  if (!many) return;
  EXPECT_GT(fast_passes, 0) << "no fault met the fast path";
  EXPECT_THAT(reasons, testing::IsSupersetOf({"RecoverQuorum", "Fenced", "PassedOver", "CopyFailed",
                                              "Refounded", "PointFound", "ReadOnly",
                                              "OperationSucceeded", "OperationRefused"}));
}

}  // namespace
}  // namespace quorate::plan

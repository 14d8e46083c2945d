#include "tests/sim/losses.h"

#include <gmock/gmock.h>

#include "member/raft/membership.h"
#include "member/replica/replica.h"

namespace quorate::sim {
namespace {

// A cluster of one, and a blank machine that is to be its second voter.
class LossOfADisk : public testing::Test {
 protected:
  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    scene_.world.observer = [this](Machine& machine) {
      scene_.safety.Observe(machine);
      losses_.Observe(machine);
    };
    founder_.Start();
    ASSERT_EQ(founder_.host().Bootstrap(simulated::World::kCluster, founder_.id(),
                                        {founder_.Describe(api::Member::VOTER)}),
              absl::OkStatus());
    newcomer_.Start();
    scene_.world.RunFor(seconds(1));
    ASSERT_FALSE(losses_.TryToLose(founder_));
    ASSERT_TRUE(losses_.TryToLose(newcomer_));
  }

  void GiveItAVoteMuchLater() {
    scene_.world.RunFor(seconds(10));
    api::Caller trusted;
    trusted.set_trusted(true);
    api::MembershipChange change;
    *change.mutable_add() = newcomer_.Describe(api::Member::JOINING_VOTER);
    founder_.replica()->ChangeMembership(trusted, change, [](const auto&) {});
    newcomer_.Join();
    scene_.world.RunFor(seconds(3));
    ASSERT_TRUE(raft::IsVoter(scene_.Configuration(), newcomer_.id()));
  }

  Scene scene_{/*seed=*/1, {}};
  Losses losses_{scene_};
  Machine& founder_ = scene_.world.AddMachine();
  Machine& newcomer_ = scene_.world.AddMachine();
};

TEST_F(LossOfADisk, IsABreachIfAQuorumComesToNeedThatDisk) {
  GiveItAVoteMuchLater();
  EXPECT_THAT(std::string(Message(scene_.safety.status())), testing::HasSubstr("lost long ago"));
}

TEST_F(LossOfADisk, SaysNothingOfTheMembersNextDisk) {
  newcomer_.Kill();
  newcomer_.Wipe();
  newcomer_.Start();
  GiveItAVoteMuchLater();
  EXPECT_EQ(scene_.safety.status(), absl::OkStatus());
  EXPECT_FALSE(losses_.Explain(newcomer_));
}

TEST_F(LossOfADisk, IsUndoneIfJoiningWritesTheDamagedIdentityAnew) {
  newcomer_.disk().Overwrite("/data/identity", "decayed");
  losses_.OnIdentityDamaged(newcomer_);
  GiveItAVoteMuchLater();
  EXPECT_EQ(scene_.safety.status(), absl::OkStatus());
  newcomer_.LosePower();
  newcomer_.Start();
  EXPECT_NE(newcomer_.replica(), nullptr);
}

TEST_F(LossOfADisk, MayLeaveFilesThatKeepTheMemberFromStarting) {
  newcomer_.Wipe();
  ASSERT_EQ(newcomer_.disk().CreateDirectory("/data"), absl::OkStatus());
  ASSERT_EQ(newcomer_.disk().CreateDirectory("/data/state"), absl::OkStatus());
  newcomer_.Kill();
  newcomer_.Start();
  EXPECT_FALSE(newcomer_.on());
}

}  // namespace
}  // namespace quorate::sim

#include "tests/simulation/disk_losses.h"

#include <gmock/gmock.h>

#include "member/raft/membership.h"
#include "member/replica/replica.h"

namespace quorate::simulation {
namespace {

// A cluster of one, and a blank machine that is to be its second voter.
class LossOfADisk : public testing::Test {
 protected:
  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    context_.world.observer = [this](Machine& machine) {
      context_.safety().Observe(machine);
      losses_.Observe(machine);
    };
    seed_member_.Start();
    ASSERT_EQ(seed_member_.host().Bootstrap(machines::World::kCluster, seed_member_.id(),
                                            {seed_member_.Describe(api::Member::VOTER)}),
              absl::OkStatus());
    joiner_.Start();
    context_.world.RunFor(seconds(1));
    ASSERT_FALSE(losses_.TryToLose(seed_member_));
    ASSERT_TRUE(losses_.TryToLose(joiner_));
  }

  void MakeJoinerAVoterMuchLater() {
    context_.world.RunFor(seconds(10));
    api::Caller trusted;
    trusted.set_trusted(true);
    api::MembershipChange change;
    *change.mutable_add() = joiner_.Describe(api::Member::JOINING_VOTER);
    seed_member_.replica()->ChangeMembership(trusted, change, [](const auto&) {});
    joiner_.Join();
    context_.world.RunFor(seconds(3));
    ASSERT_TRUE(raft::IsVoter(context_.Configuration(), joiner_.id()));
  }

  Context context_{/*seed=*/1, {}};
  DiskLosses losses_{context_};
  Machine& seed_member_ = context_.world.AddMachine();
  Machine& joiner_ = context_.world.AddMachine();
};

TEST_F(LossOfADisk, IsAViolationIfAQuorumLaterNeedsThatDisk) {
  MakeJoinerAVoterMuchLater();
  EXPECT_THAT(std::string(Message(context_.status())), testing::HasSubstr("lost long ago"));
}

TEST_F(LossOfADisk, SaysNothingOfTheMembersNextDisk) {
  joiner_.Kill();
  joiner_.Wipe();
  joiner_.Start();
  MakeJoinerAVoterMuchLater();
  EXPECT_EQ(context_.status(), absl::OkStatus());
  EXPECT_FALSE(losses_.ExplainsStop(joiner_));
}

TEST_F(LossOfADisk, IsUndoneIfJoiningRewritesTheDamagedIdentity) {
  joiner_.disk().Overwrite("/data/identity", "decayed");
  losses_.OnIdentityDamaged(joiner_);
  MakeJoinerAVoterMuchLater();
  EXPECT_EQ(context_.status(), absl::OkStatus());
  joiner_.LosePower();
  joiner_.Start();
  EXPECT_NE(joiner_.replica(), nullptr);
}

TEST_F(LossOfADisk, MayLeaveFilesThatKeepTheMemberFromStarting) {
  joiner_.Wipe();
  ASSERT_EQ(joiner_.disk().CreateDirectory("/data"), absl::OkStatus());
  ASSERT_EQ(joiner_.disk().CreateDirectory("/data/state"), absl::OkStatus());
  joiner_.Kill();
  joiner_.Start();
  EXPECT_FALSE(joiner_.on());
}

}  // namespace
}  // namespace quorate::simulation

// When leases expire, on the simulated clock: never because the cluster stalled, and never very
// late.
#include <gmock/gmock.h>

#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "tests/fakes/machines/machine.h"

namespace quorate::replica {
namespace {

using namespace std::chrono_literals;

class LessorTest : public testing::Test {
 protected:
  static constexpr int64_t kLock = int64_t{1} << 40;

  // Member 1 leads.
  void Bootstrap(int size, Duration election_timeout = 1s) {
    SetLogLevel(LogLevel::kOff);
    std::vector<api::Member> voters;
    for (int i = 0; i < size; ++i) {
      voters.push_back(world_.AddMachine().Describe(api::Member::VOTER));
    }
    for (const auto& each : world_.machines()) {
      each->options().election_timeout = election_timeout;
      each->Start();
      each->host().Bootstrap(machines::World::kCluster, each->id(), voters).IgnoreError();
    }
    world_.RunFor(4 * election_timeout);
    world_.machine(replica(1).core().leader()).replica()->MoveLeader(MemberId{1}, [](auto) {});
    world_.RunFor(1s);
    ASSERT_EQ(replica(1).core().leader(), MemberId{1});
  }

  machines::Machine& machine(uint64_t id) { return world_.machine(MemberId{id}); }
  Replica& replica(uint64_t id) { return *machine(id).replica(); }
  const store::Leases& leases() { return replica(1).store().leases(); }

  void Grant(int64_t first, std::chrono::seconds ttl, int64_t count = 1) {
    for (int64_t id = first; id < first + count; ++id) {
      api::Command command = OwnCommand();
      command.mutable_lease_grant()->set_id(id);
      command.mutable_lease_grant()->set_ttl(ttl.count());
      replica(1).Propose(std::move(command), [](const auto&) {});
      if (id % 16000 != 0 && id != first + count - 1) continue;
      ASSERT_TRUE(world_.RunUntil([&] { return leases().Find(id) != nullptr; }, 1s));
    }
  }

  // Renews the lock through `via`, and again a second after each response, as clients do. A member
  // that was stalled runs its timers before it reads the request.
  void Hold(uint64_t via) {
    if (!holding_) return;
    world_.Schedule(machine(via), world_.now(), [this, via] {
      world_.Schedule(machine(via), world_.now() + 1ms, [this, via] {
        replica(via).QueryLease(kLock, /*renew=*/true, [this, via](const auto& response) {
          renewals_ += response.ok() && response->granted_ttl() > 0 ? 1 : 0;
          world_.After(1s, [this, via] { Hold(via); });
        });
      });
    });
  }

  void ExpectStillHeld() {
    const int before = renewals_;
    world_.RunFor(20s);
    EXPECT_NE(leases().Find(kLock), nullptr);
    EXPECT_GT(renewals_, before + 5);
  }

  Duration TimeUntilFreed() {
    const Instant start = world_.now();
    EXPECT_TRUE(world_.RunUntil([&] { return leases().Find(kLock) == nullptr; }, 2min));
    return world_.now() - start;
  }

  // From now on, all members stall together, again and again.
  void KeepBusy(Duration stall) {
    for (const auto& each : world_.machines()) each->Pause(stall);
    world_.After(stall + 5ms, [this, stall] { KeepBusy(stall); });
  }

  static auto JustAfter(Duration due) {
    return testing::AllOf(testing::Ge(due - 10ms), testing::Lt(due + 1s));
  }

  bool holding_ = true;
  int renewals_ = 0;
  machines::World world_{1, {}};
};

TEST_F(LessorTest, APausedLeaderExpiresNoLeaseThatIsBeingRenewed) {
  Bootstrap(1);
  Grant(kLock, 3s);
  Hold(1);
  for (const Duration pause : {2900ms, 12000ms, 3600000ms}) {
    machine(1).Pause(pause);
    world_.RunFor(pause);
    ExpectStillHeld();
  }
}

TEST_F(LessorTest, AnEntryThatTheRelayAppliesSlowlyExpiresNoLease) {
  Bootstrap(3, /*election_timeout=*/20s);
  Grant(kLock, 3s);
  Hold(2);
  world_.RunFor(2500ms);
  machine(1).Pause(4s);
  machine(3).Pause(4s);
  machine(2).Pause(14s);
  ExpectStillHeld();
}

TEST_F(LessorTest, ARelayThatStallsAloneExpiresNoLease) {
  Bootstrap(3);
  Grant(kLock, 3s);
  Hold(2);
  world_.RunFor(2500ms);
  machine(2).Pause(4500ms);
  ExpectStillHeld();
}

TEST_F(LessorTest, ARenewalCountsWhileItsResponseWaitsForAQuorum) {
  Bootstrap(3, /*election_timeout=*/20s);
  Grant(kLock, 3s);
  Hold(1);
  world_.RunFor(2500ms);
  machine(2).Pause(10s);
  machine(3).Pause(10s);
  ExpectStillHeld();
}

TEST_F(LessorTest, ARenewalCountsEvenIfAFullQueueRejectsIt) {
  Bootstrap(1);
  Grant(kLock, 3s);
  world_.RunFor(2s);
  for (int i = 0; i < 16384; ++i) replica(1).QueryLease(1, /*renew=*/true, [](const auto&) {});
  bool refused = false;
  replica(1).QueryLease(kLock, /*renew=*/true,
                        [&](const auto& response) { refused = !response.ok(); });
  EXPECT_TRUE(refused);
  EXPECT_THAT(TimeUntilFreed(), JustAfter(3s));
}

TEST_F(LessorTest, OnABusyClusterALeaseLastsUntilItsHolderDies) {
  Bootstrap(3, /*election_timeout=*/20s);
  Grant(kLock, 3s);
  Hold(2);
  KeepBusy(1500ms);
  world_.RunFor(1min);
  ASSERT_NE(leases().Find(kLock), nullptr);
  holding_ = false;
  EXPECT_LT(TimeUntilFreed(), 30s);
}

TEST_F(LessorTest, AStallThatIsLongOverDelaysNothing) {
  Bootstrap(1);
  Grant(kLock, 10s);
  machine(1).Pause(3s);
  EXPECT_THAT(TimeUntilFreed(), JustAfter(10s));
}

TEST_F(LessorTest, AHolderThatDiesWithItsRelayLosesItsLockOnTime) {
  Bootstrap(3);
  Grant(kLock, 5s);
  replica(2).QueryLease(kLock, /*renew=*/true, [](const auto&) {});
  world_.RunFor(10ms);
  machine(2).LosePower();
  EXPECT_THAT(TimeUntilFreed(), JustAfter(4990ms));
}

TEST_F(LessorTest, AFullQueueOfWritesDoesNotKeepALeaseAlive) {
  Bootstrap(1);
  Grant(kLock, 2s);
  world_.RunFor(1900ms);
  machine(1).Stall(WorkerQueue::kLog, 1s);
  for (bool full = false; !full;) {
    api::Command command = OwnCommand();
    command.mutable_delete_range()->set_key("k");
    const uint64_t pending = replica(1).stats().proposals_pending;
    replica(1).Propose(std::move(command), [](const auto&) {});
    full = replica(1).stats().proposals_pending == pending;
  }
  world_.RunFor(500ms);
  EXPECT_EQ(replica(1).stats().proposals_pending, 16384 + 1);
  EXPECT_THAT(TimeUntilFreed(), JustAfter(500ms));
}

TEST_F(LessorTest, AnExpiryThatTimesOutIsProposedAgain) {
  Bootstrap(1);
  // Otherwise the member would step down first.
  machine(1).options().min_stall_timeout = 1h;
  machine(1).Kill();
  machine(1).Start();
  world_.RunFor(1s);
  Grant(kLock, 2s);
  machine(1).Stall(WorkerQueue::kLog, 20s);
  world_.RunFor(15s);
  EXPECT_EQ(replica(1).stats().proposals_failed, 1);
  EXPECT_EQ(replica(1).stats().proposals_pending, 1);
  EXPECT_THAT(TimeUntilFreed(), JustAfter(5s));
}

TEST_F(LessorTest, TwoHundredThousandOtherLeasesDoNotDelayALock) {
  Bootstrap(1);
  Grant(1, 100s, 200'000);
  const auto checkpointed = [&](int64_t id) { return leases().Find(id)->remaining() > 0; };

  // The lock ends just after all of them have come due for a checkpoint.
  world_.RunFor(55100ms);
  Grant(kLock, 5s);
  EXPECT_THAT(TimeUntilFreed(), JustAfter(5s));
  EXPECT_TRUE(checkpointed(1));
  ASSERT_TRUE(world_.RunUntil([&] { return checkpointed(200'000); }, 15s));

  // A new leader restarts the leases from their checkpoints, and the lock expires among them.
  machine(1).FlushEngine();
  machine(1).Kill();
  machine(1).Start();
  ASSERT_TRUE(world_.RunUntil([&] { return machine(1).serving(); }, 5s));
  world_.RunFor(std::chrono::seconds(leases().Find(100'000)->remaining()) - 3900ms);
  Grant(kLock, 5s);
  EXPECT_THAT(TimeUntilFreed(), JustAfter(5s));
  EXPECT_TRUE(world_.RunUntil([&] { return leases().all().empty(); }, 10s));
}

TEST_F(LessorTest, AShortLeaseExpiresAheadOfManyThatExpireTogether) {
  Bootstrap(3);
  Grant(1, 20s, 30'000);
  world_.RunFor(15050ms);
  Grant(kLock, 5s);
  // The first expiries of the other leases cannot commit until the lock has expired too.
  world_.RunFor(4900ms);
  for (const auto& each : world_.machines()) each->Stall(WorkerQueue::kLog, 200ms);
  EXPECT_THAT(TimeUntilFreed(), JustAfter(100ms));
  EXPECT_GT(leases().all().size(), 10'000);
}

}  // namespace
}  // namespace quorate::replica

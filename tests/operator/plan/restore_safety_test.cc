// A restore in place discards no write that it lets through, and never runs much later than
// requested.
#include "tests/operator/plan/recovery_fixture.h"

namespace quorate::plan {
namespace {

class SafeRestore : public Archived3 {
 protected:
  void Begin(RestorePoint point = {}) {
    request_ = world_.AskToRecover(RequestType::kRestore, point);
  }

  void BeginCopy() {
    Begin();
    ASSERT_TRUE(world_.RunUntil("copy the data to demo-4"));
    world_.Run(1);
    ASSERT_NE(world_.data.read_only, "");
  }

  void ExpectRefused(const std::string& cause) {
    ASSERT_TRUE(world_.Settle());
    EXPECT_EQ(Taken(request_).outcome, Outcome::kRefused);
    EXPECT_THAT(Taken(request_).message, HasSubstr(cause));
    ExpectUntouched();
  }

  std::string request_;
};

TEST_F(SafeRestore, TheNewestPointHasEveryAcknowledgedWrite) {
  BeginCopy();
  const int64_t last = world_.data.End("demo-1").revision;
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().point.revision, last);
}

TEST_F(SafeRestore, APointThatIsMissingNeverStopsWrites) {
  Begin({.revision = 999999});
  ExpectRefused("outside the archive");
  EXPECT_THAT(world_.events, Not(Contains(Field(&Event::reason, "ReadOnly"))));
}

TEST_F(SafeRestore, TheNewestPointIsRefusedIfTheLastWritesCannotBeShipped) {
  world_.data.read_only_bucket = true;
  world_.Run(3);
  Begin();
  ExpectRefused("access denied. To restore without them, name a revision");
  Begin({.revision = 3});
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(Taken(request_).steps, Contains(Field(&RequestStep::action, "NotShipped")));
  EXPECT_EQ(NewOrigin().point.revision, 3);
}

TEST_F(SafeRestore, ARestoreThatCannotStartFails) {
  world_.FillAllNodes();
  Begin();
  world_.Run(kUnreachableFor - 5);
  EXPECT_EQ(Taken(request_).outcome, Outcome::kRunning);
  world_.Run(10);
  world_.full_nodes.clear();
  ExpectRefused("no node fits");
}

TEST_F(SafeRestore, ACopyThatHangsFails) {
  BeginCopy();
  world_.data.copies_hang = true;
  ExpectRefused("no progress for 5m");
}

TEST_F(SafeRestore, ACopyThatIsSlowGoesOn) {
  world_.data.seconds_to_copy = 2 * kUnreachableFor;
  BeginCopy();
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(Taken(request_).outcome, Outcome::kSucceeded);
}

TEST_F(SafeRestore, ASeedMemberThatKeepsRestartingEndsIt) {
  world_.data.seconds_to_copy = 100;
  BeginCopy();
  for (int i = 0; i < 10 && world_.state().recovery; ++i) {
    world_.SetPower(world_.NodeOf("demo-4"), false);
    world_.Tick();
    world_.SetPower(world_.NodeOf("demo-4"), true);
    world_.Run(40);
  }
  ExpectRefused("did not finish the copy");
}

TEST_F(SafeRestore, ARestoreThatTheOperatorSeesLateIsRefused) {
  Begin();
  world_.kube.now += std::chrono::days(1);
  ExpectRefused("could not begin within 5m");
}

class HaltedRestore : public SafeRestore, public testing::WithParamInterface<bool Spec::*> {
 protected:
  void Resume() {
    world_.Run(kUnreachableFor + 10);
    world_.spec().*GetParam() = false;
  }
};

TEST_P(HaltedRestore, ARestoreThatWasPendingIsRefused) {
  world_.spec().*GetParam() = true;
  Begin();
  Resume();
  ExpectRefused("could not begin");
}

TEST_P(HaltedRestore, ARestoreThatWasCopyingIsRefused) {
  BeginCopy();
  world_.spec().*GetParam() = true;
  Resume();
  ExpectRefused("no progress");
}

INSTANTIATE_TEST_SUITE_P(By, HaltedRestore, testing::Values(&Spec::paused, &Spec::hibernated));

TEST_F(SafeRestore, WritesAreAcceptedAgainIfTheOperationIsDeleted) {
  BeginCopy();
  world_.kube.requests.clear();
  world_.RestartOperator();
  ExpectRefused("deleted");
}

TEST_F(SafeRestore, WritesAreAcceptedAgainIfTheStateIsLost) {
  BeginCopy();
  world_.ReplaceState(std::nullopt);
  world_.kube.requests.clear();  // See IsLostRequest.
  world_.Run(2);
  EXPECT_EQ(world_.data.read_only, "");
}

TEST_F(SafeRestore, WritesAreAcceptedAgainEvenIfTheOperatorIsHeldUp) {
  BeginCopy();
  world_.kube.secrets.erase("demo-peer-ca");
  world_.Run(kUnreachableFor + 60);
  EXPECT_EQ(world_.ConditionOf("Ready").reason, "AuthorityLost");
  EXPECT_EQ(world_.data.read_only, "");
}

TEST_F(SafeRestore, AWriteThatSlipsThroughEndsIt) {
  BeginCopy();
  const std::string reason = std::exchange(world_.data.read_only, "");
  world_.Tick();
  world_.data.read_only = reason;
  ExpectRefused("did not stay read-only");
}

TEST_F(SafeRestore, AQuorumThatReturnsDuringTheCopyEndsIt) {
  world_.group.cut_off = {"demo-1", "demo-2"};
  for (const char* node : {"node1", "node2"}) world_.SetPower(node, false);
  world_.Run(2);
  Begin();
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-4"));
  world_.group.cut_off.clear();
  for (const char* node : {"node1", "node2"}) world_.SetPower(node, true);
  ExpectRefused("got its quorum back");
}

TEST_F(SafeRestore, MembersThatCannotBeMadeReadOnlyAreNotRestoredWhileTheyServe) {
  world_.data.first_format = true;
  Begin();
  ExpectRefused("runs version 0.1");

  for (const char* node : {"node1", "node2", "node3"}) world_.SetPower(node, false);
  world_.Run(2);
  Begin({.timeline = world_.data.ancestry.timeline});
  world_.Run(10);
  EXPECT_THAT(Taken(request_).message, HasSubstr("cannot choose a timeline"));
  Begin();
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRestore);
}

}  // namespace
}  // namespace quorate::plan

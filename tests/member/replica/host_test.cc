#include "member/host/host.h"

#include <gtest/gtest.h>

#include "member/common/base/hash.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "member/store/tables.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/matchers.h"

namespace quorate::replica {
namespace {

using std::chrono::seconds;
using testing::HasSubstr;
using State = host::Host::State;

constexpr auto kRefused = absl::StatusCode::kFailedPrecondition;

class HostTest : public testing::Test {
 protected:
  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    machine_.Start();
    request_.set_cluster_id(Raw(machines::World::kCluster));
    *request_.mutable_member() = machine_.Describe(api::Member::VOTER);
    request_.mutable_member()->set_incarnation(Raw(host().incarnation()));
    request_.set_root_password("secret");
    request_.set_enable_auth(true);
  }

  host::Host& host() { return machine_.host(); }

  void Restart() {
    machine_.Kill();
    machine_.Start();
  }

  machines::World world_{1, {.bcrypt_cost = 4, .log_segment_bytes = 1000}};
  machines::Machine& machine_ = world_.AddMachine();
  admin::v1::FoundRequest request_;
};

TEST_F(HostTest, ABlankDiskDoesNothingAndKeepsItsIncarnation) {
  world_.RunFor(seconds(10));
  Restart();
  EXPECT_EQ(host().state(), State::kBlank);
  EXPECT_EQ(Raw(host().incarnation()), request_.member().incarnation());
}

TEST_F(HostTest, BootstrapCanBeRepeatedButRefusesAnotherClusterOrDisk) {
  admin::v1::FoundRequest other_disk = request_;
  other_disk.mutable_member()->set_incarnation(1);
  EXPECT_THAT(host().BootstrapSeed(other_disk), Fails(kRefused, "incarnation"));
  ASSERT_OK(host().BootstrapSeed(request_));
  EXPECT_OK(host().BootstrapSeed(request_));
  request_.set_cluster_id(2);
  EXPECT_THAT(host().BootstrapSeed(request_), Fails(kRefused, "already belongs"));
}

TEST_F(HostTest, APowerCutDuringBootstrapLeavesABlankDiskOrAClusterWithAuthOn) {
  int cuts = 0;
  for (; host().state() == State::kBlank; ++cuts) {
    machine_.disk().StopAfter(cuts);
    host().BootstrapSeed(request_).IgnoreError();
    machine_.LosePower();
    machine_.Start();
  }
  EXPECT_GT(cuts, 5);
  EXPECT_TRUE(host().Inspect().auth_enabled());
  EXPECT_TRUE(world_.RunUntil([&] { return machine_.serving(); }, seconds(1)));
}

TEST_F(HostTest, ALostPartOfTheDirectoryIsDamageAndNeverABlankDisk) {
  ASSERT_OK(host().BootstrapSeed(request_));
  for (const char* part : {"/data/wal", "/data/identity"}) {
    ASSERT_OK(machine_.disk().Remove(part));
    Restart();
    EXPECT_EQ(host().state(), State::kDamaged);
    EXPECT_THAT(host().reason(), HasSubstr(part));
    EXPECT_THAT(host().BootstrapSeed(request_), Fails(kRefused, part));
  }
}

TEST_F(HostTest, AFailedWriteIsNotDamage) {
  ASSERT_OK(host().BootstrapSeed(request_));
  machine_.Kill();
  machine_.Start();
  machine_.replica()->Fail(absl::ResourceExhaustedError("no space left"));
  EXPECT_EQ(host().state(), State::kFailed);
  EXPECT_NE(host().Inspect().state(), admin::v1::InspectResponse::DAMAGED);
}

TEST_F(HostTest, UnknownFieldsOfAChangeStayOutOfTheLog) {
  ASSERT_OK(host().BootstrapSeed(request_));
  api::MembershipChange change;
  *change.mutable_add() = world_.AddMachine().Describe(api::Member::LEARNER);
  auto* fields = api::Member::GetReflection()->MutableUnknownFields(change.mutable_add());
  for (int depth = 0; depth < 99; ++depth) fields = fields->AddGroup(99);
  machine_.replica()->ChangeMembership(OwnCommand().caller(), change, [](const auto&) {});
  world_.RunFor(seconds(1));
  Restart();
  EXPECT_EQ(host().Inspect().configuration().members_size(), 2);
}

TEST_F(HostTest, AChunkAfterTheEndOfASnapshotIsIgnored) {
  machine_.Join();
  api::Progress progress;
  progress.mutable_applied()->set_index(5);
  progress.mutable_applied()->set_term(1);
  progress.set_revision(7);
  api::Records records;
  records.add_keys(store::RecordKey(store::Table::kProgress));
  records.add_values(progress.SerializeAsString());

  for (const int sequence : {0, 1}) {
    api::PeerMessage message;
    api::PeerMessage::SnapshotChunk& chunk = *message.mutable_snapshot_chunk();
    chunk.set_term(1);
    *chunk.mutable_position() = progress.applied();
    chunk.set_sequence(sequence);
    chunk.set_last(true);
    if (sequence == 0) chunk.set_records(records.SerializeAsString());
    chunk.set_checksum(Checksum(chunk.records()));
    host().Receive(MemberId{2}, Incarnation{2}, std::move(message));
  }
  world_.RunFor(seconds(1));
  EXPECT_EQ(host().state(), State::kStarting);
  EXPECT_EQ(host().Inspect().applied_index(), 5);
  EXPECT_EQ(host().Inspect().revision(), 7);
}

TEST_F(HostTest, TheLogOnDiskStaysSmallAndAStateFromBeforeItIsDamage) {
  ASSERT_OK(host().BootstrapSeed(request_));
  api::Command command;
  command.mutable_caller()->set_trusted(true);
  command.mutable_put()->set_key(std::string(100, 'k'));
  for (int i = 0; i < 500; ++i) {
    machine_.replica()->Propose(command, [](const auto& result) { EXPECT_OK(result); });
    world_.RunFor(std::chrono::milliseconds(20));
  }
  EXPECT_LE(machine_.disk().List("/data/wal")->size(), 4);
  Restart();
  world_.RunFor(seconds(1));
  EXPECT_EQ(host().Inspect().revision(), 501);

  machine_.Kill();
  machine_.WipeEngine();
  machine_.Start();
  EXPECT_THAT(host().reason(), HasSubstr("the state ends at index 0"));
}

}  // namespace
}  // namespace quorate::replica

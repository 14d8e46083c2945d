// Which kind of snapshot two simulated members agree on.
#include <gmock/gmock.h>

#include "member/common/base/hash.h"
#include "member/common/base/log.h"
#include "member/replica/own_commands.h"
#include "member/replica/replica.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/matchers.h"

namespace quorate::replica {
namespace {

class SnapshotKind : public testing::Test {
 protected:
  // Member 1 leads, and member 3 is off and needs a snapshot.
  void Boot(uint32_t senders_format, uint32_t receivers_format) {
    SetLogLevel(LogLevel::kOff);
    std::vector<api::Member> voters;
    for (int i = 0; i < 3; ++i) voters.push_back(world_.AddMachine().Describe(api::Member::VOTER));
    sender().options().format = senders_format;
    receiver().options().format = receivers_format;
    for (const auto& each : world_.machines()) {
      each->Start();
      ASSERT_OK(each->host().Bootstrap(machines::World::kCluster, each->id(), voters));
    }
    world_.RunFor(std::chrono::seconds(4));
    world_.machine(sender().host().leader()).replica()->MoveLeader(MemberId{1}, [](auto) {});
    world_.RunFor(std::chrono::seconds(1));
    receiver().Kill();
    for (int i = 0; i < 50; ++i) Put();
    world_.RunFor(std::chrono::seconds(2));
    world_.on_send = [this](api::PeerMessage& message) {
      if (message.snapshot_chunk().last()) kinds_.push_back(message.snapshot_chunk().files());
      if (alter_) alter_(message);
    };
  }

  void Put() {
    api::Command command = OwnCommand();
    command.mutable_put()->set_key("key");
    sender().replica()->Propose(command, [](const auto&) {});
  }

  void ExpectCatchesUp() {
    receiver().Start();
    ASSERT_TRUE(world_.RunUntil([&] { return receiver().serving(); }, std::chrono::seconds(5)));
    EXPECT_GE(receiver().replica()->store().history().revision(), 51);
  }

  machines::Machine& sender() { return world_.machine(MemberId{1}); }
  machines::Machine& receiver() { return world_.machine(MemberId{3}); }

  static constexpr bool kFiles = true;
  static constexpr bool kRecords = false;
  std::vector<bool> kinds_;
  std::function<void(api::PeerMessage&)> alter_;
  machines::World world_{1, {.snapshot_count = 10, .log_segment_bytes = 500}};
};

TEST_F(SnapshotKind, FilesAreSentWithTheirOwnPositionThoughWritesGoOnBeforeTheFlush) {
  Boot(2, 2);
  alter_ = [&](api::PeerMessage& message) {
    if (!message.snapshot_ack().wants_files()) return;
    sender().Stall(WorkerQueue::kState, std::chrono::milliseconds(200));
    world_.After(std::chrono::milliseconds(50), [&] { Put(); });
  };
  ExpectCatchesUp();
  EXPECT_THAT(kinds_, testing::ElementsAre(kFiles));
}

TEST_F(SnapshotKind, AnOlderReceiverGetsRecords) {
  Boot(2, 1);
  ExpectCatchesUp();
  EXPECT_THAT(kinds_, testing::ElementsAre(kRecords));
}

TEST_F(SnapshotKind, AnOlderSenderSendsRecords) {
  Boot(1, 2);
  ExpectCatchesUp();
  EXPECT_THAT(kinds_, testing::ElementsAre(kRecords));
}

TEST_F(SnapshotKind, FilesOfANewerEngineAreNotAskedFor) {
  Boot(2, 2);
  alter_ = [](api::PeerMessage& message) {
    if (message.snapshot_chunk().offered_file_format() == 0) return;
    message.mutable_snapshot_chunk()->set_offered_file_format(UINT32_MAX);
  };
  ExpectCatchesUp();
  EXPECT_THAT(kinds_, testing::ElementsAre(kRecords));
}

TEST_F(SnapshotKind, RecordsFollowFilesThatTheReceiverCannotUse) {
  Boot(2, 2);
  alter_ = [](api::PeerMessage& message) {
    if (!message.snapshot_chunk().files()) return;
    api::PeerMessage::SnapshotChunk& chunk = *message.mutable_snapshot_chunk();
    // Each file then comes twice.
    chunk.set_records(chunk.records() + chunk.records());
    chunk.set_checksum(Checksum(chunk.records()));
  };
  ExpectCatchesUp();
  EXPECT_THAT(kinds_, testing::ElementsAre(kFiles, kRecords));
  EXPECT_TRUE(sender().serving());
}

}  // namespace
}  // namespace quorate::replica

// The quota, full disks and engines that fall behind, on a simulated cluster.
#include <gmock/gmock.h>

#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/from_text.h"
#include "tests/support/matchers.h"

namespace quorate::replica {
namespace {

class SpaceTest : public testing::Test {
 protected:
  static constexpr int64_t kValueBytes = 256 << 10;
  static constexpr int64_t kQuota = 16 * kValueBytes;

  // Member 1 leads.
  void Boot(const std::function<void(uint64_t id, Options&)>& configure = [](auto, auto&) {}) {
    SetLogLevel(LogLevel::kOff);
    std::vector<api::Member> voters;
    for (int i = 0; i < 3; ++i) voters.push_back(world_.AddMachine().Describe(api::Member::VOTER));
    for (const auto& each : world_.machines()) {
      configure(Raw(each->id()), each->options());
      each->Start();
      ASSERT_OK(each->host().Bootstrap(machines::World::kCluster, each->id(), voters));
    }
    Run(4);
    world_.machine(replica(1).core().leader()).replica()->MoveLeader(MemberId{1}, [](auto) {});
    Run(1);
  }

  void Run(int seconds) { world_.RunFor(std::chrono::seconds(seconds)); }
  machines::Machine& machine(uint64_t id) { return world_.machine(MemberId{id}); }
  Replica& replica(uint64_t id) { return *machine(id).replica(); }
  bool Alarmed() { return replica(1).store().alarms().Has(etcdserverpb::NOSPACE); }

  absl::Status Do(uint64_t via, api::Command command) {
    std::optional<absl::Status> outcome;
    requests::Write(replica(via), {}, std::move(command),
                    [&](const auto& got) { outcome = got.status(); });
    EXPECT_TRUE(world_.RunUntil([&] { return outcome.has_value(); }, std::chrono::seconds(20)));
    return outcome.value_or(absl::UnknownError("no answer"));
  }
  absl::Status Do(uint64_t via, const std::string& text) {
    return Do(via, FromText<api::Command>(text));
  }

  static api::Command LargePut(const std::string& key) {
    api::Command command;
    command.mutable_put()->set_key(key);
    command.mutable_put()->set_value(std::string(kValueBytes, 'v'));
    return command;
  }

  // All members at once store one large value again and again. Returns how often that worked.
  int Flood() {
    EXPECT_OK(Do(1, LargePut("big")));
    Run(1);
    int stored = 0;
    for (int i = 0; i < 120; ++i) {
      requests::Write(replica(1 + i % 3), {},
                      FromText<api::Command>("put { key: 'big' ignore_value: true }"),
                      [&](const auto& result) {
                        stored += result.ok() ? 1 : 0;
                        if (!result.ok()) {
                          EXPECT_EQ(result.status(), errors::NoSpace());
                        }
                      });
    }
    Run(10);
    return stored;
  }

  void DeleteAllAndCompact() {
    ASSERT_OK(Do(1, "delete_range { key: 'a' range_end: 'z' }"));
    ASSERT_OK(
        Do(1, fmt::format("compact {{ revision: {} }}", replica(1).store().history().revision())));
  }

  machines::World world_{1, {.snapshot_count = 10, .log_segment_bytes = 1 << 20}};
};

TEST_F(SpaceTest, TheSmallestQuotaHoldsOnAllMembersWhicheverTakesTheWrite) {
  Boot([](uint64_t id, Options& options) { options.quota_bytes = id == 3 ? kQuota : -1; });
  EXPECT_EQ(Flood(), 14);
  EXPECT_TRUE(Alarmed());
  for (const uint64_t id : {1, 2, 3}) EXPECT_EQ(replica(id).store().history().revision(), 16);
}

TEST_F(SpaceTest, WithAnOlderMemberTheQuotaIsCheckedBeforeProposing) {
  Boot([](uint64_t id, Options& options) {
    options.quota_bytes = kQuota;
    if (id == 3) options.format = 1;
  });
  // Each of the other members may have had one write in progress.
  EXPECT_THAT(Flood(), testing::AllOf(testing::Ge(14), testing::Le(16)));
  EXPECT_TRUE(Alarmed());
  EXPECT_EQ(replica(1).store().quotas().smallest(), std::nullopt);
}

TEST_F(SpaceTest, AFullDiskRaisesNoSpaceAndIsFreedByDeleteAndCompact) {
  Boot();
  for (int i = 0; i < 24; ++i) ASSERT_OK(Do(1, LargePut(fmt::format("k{}", i))));
  Run(1);
  machine(2).disk().Fill();
  Run(1);
  EXPECT_EQ(Do(3, "put { key: 'k' }"), errors::NoSpace());
  EXPECT_TRUE(machine(2).host().Inspect().disk_full());

  // Disarming alone does not last, and a restart does no harm.
  ASSERT_OK(Do(1, "alarm { action: DEACTIVATE alarm: NOSPACE memberID: 2 }"));
  machine(2).Kill();
  machine(2).Start();
  Run(3);
  ASSERT_TRUE(machine(2).serving());
  EXPECT_TRUE(Alarmed());

  DeleteAllAndCompact();
  Run(2);
  ASSERT_OK(Do(1, "alarm { action: DEACTIVATE alarm: NOSPACE memberID: 2 }"));
  Run(2);
  EXPECT_OK(Do(2, LargePut("k")));
  EXPECT_GE(machine(2).disk().HeldBytes(), machines::Machine::kReserveFloor);
}

TEST_F(SpaceTest, TheReserveKeepsUpWithAStoreThatGrowsQuickly) {
  Boot();
  for (int i = 0; i < 60; ++i) {
    ASSERT_OK(Do(1, LargePut(fmt::format("k{}", i))));
    world_.RunFor(std::chrono::milliseconds(5));
    ASSERT_GE(machine(1).disk().HeldBytes(), replica(1).store().bytes()) << i;
  }
}

TEST_F(SpaceTest, WritesThatWaitWhenTheLeadersDiskFillsDoNotUseUpTheReserve) {
  Boot();
  machine(1).disk().Fill();
  for (int i = 0; i < 100; ++i) requests::Write(replica(1), {}, LargePut("k"), [](const auto&) {});
  Run(10);
  ASSERT_TRUE(machine(1).serving());
  EXPECT_TRUE(Alarmed());
  EXPECT_OK(Do(1, "delete_range { key: 'k' }"));
}

TEST_F(SpaceTest, ARewriteLeavesNoneOfTheReserveToWhateverFilledTheDisk) {
  constexpr uint64_t kTarget = 8 << 20;
  Boot();
  machine(3).Kill();
  auto& disk = machine(3).disk();
  Reserve reserve(disk, /*floor=*/1 << 20);
  ASSERT_OK(reserve.Refill(kTarget, /*spare=*/0));
  ASSERT_OK(disk.CreateDirectory("/tables"));
  const auto file = disk.Open("/tables/one").value();
  disk.Fill();
  ASSERT_OK(reserve.Write(Reserve::Need::kDeferrable, 2 << 20,
                          [&] { return file->Write(0, std::string(1 << 20, 'x')); }));
  EXPECT_EQ(disk.FreeBytes().value(), 0);

  ASSERT_OK(file->Truncate(0));
  reserve.Regain(1 << 20);
  EXPECT_EQ(reserve.held(), kTarget);
}

TEST_F(SpaceTest, ASnapshotWaitsUntilThereIsRoomForIt) {
  Boot();
  machine(3).Kill();
  for (int i = 0; i < 48; ++i) ASSERT_OK(Do(1, LargePut(fmt::format("k{}", i))));
  machine(3).disk().Fill(/*leaving=*/8 * kValueBytes);
  machine(3).Start();
  Run(10);
  EXPECT_EQ(machine(3).host().state(), host::Host::State::kStarting);
  EXPECT_EQ(machine(3).disk().harm().refused_writes, 0);
  EXPECT_FALSE(Alarmed());

  DeleteAllAndCompact();
  Run(10);
  EXPECT_TRUE(machine(3).serving());
}

TEST_F(SpaceTest, ASlowReaderLosesItsViewOnlyWhenTheDiskNeedsTheRoom) {
  Boot();
  for (int i = 0; i < 8; ++i) ASSERT_OK(Do(1, LargePut("k")));
  const auto view = replica(1).RevocableView();
  const auto read = [&] { return view->Scan("", [](auto, auto) { return true; }); };
  DeleteAllAndCompact();
  Run(2);
  EXPECT_OK(read());

  machine(1).disk().Fill();
  Run(2);
  EXPECT_THAT(read(),
              Fails(absl::StatusCode::kUnavailable, "kept deleted data on a nearly full disk"));
}

TEST_F(SpaceTest, ASweepEndsWhileWritesGoOn) {
  Boot();
  const auto put = [&] {
    requests::Write(replica(1), {}, FromText<api::Command>("put { key: 'k' }"), [](const auto&) {});
  };
  for (int i = 0; i < 2000; ++i) put();
  Run(2);
  ASSERT_OK(Do(1, "compact { revision: 2001 }"));
  for (int i = 0; i < 50; ++i) {
    put();
    world_.RunFor(std::chrono::milliseconds(2));
  }
  EXPECT_EQ(replica(1).stats().keys.compacted, 1999);
  EXPECT_GT(replica(1).store().history().revision(), 2001);
}

TEST_F(SpaceTest, ALeaderWhoseEngineStaysBehindStaysStalledAfterItsLeadershipTransfer) {
  Boot();
  machine(1).HoldUpEngine(std::chrono::seconds(10));
  ASSERT_OK(Do(2, "put { key: 'k' }"));
  const auto stalled = [&] { return replica(1).health().stalled(); };
  ASSERT_TRUE(world_.RunUntil(stalled, std::chrono::seconds(4)));
  EXPECT_FALSE(world_.RunUntil([&] { return !stalled(); }, std::chrono::seconds(5)));
  EXPECT_NE(replica(2).core().leader(), MemberId{1});
}

TEST_F(SpaceTest, AMemberWhoseEngineStaysBehindIsStalledAndGoesOnByItself) {
  Boot();
  machine(2).HoldUpEngine(std::chrono::seconds(5));
  ASSERT_OK(Do(1, "put { key: 'k' }"));
  Run(2);
  EXPECT_EQ(replica(2).store().history().revision(), 1);
  EXPECT_FALSE(replica(2).health().stalled());
  Run(2);
  EXPECT_TRUE(replica(2).health().stalled());
  Run(2);
  EXPECT_EQ(replica(2).store().history().revision(), 2);
  EXPECT_FALSE(replica(2).health().stalled());
}

}  // namespace
}  // namespace quorate::replica

#include <absl/strings/match.h>

#include "tests/member/backup/archive/archived_cluster.h"
#include "tests/support/seeds.h"

namespace quorate::archive {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Code = absl::StatusCode;

const std::string kSecret(32, 'k');

class ShippingTest : public testing::Test, protected ArchivedCluster {
 protected:
  // Each key is in an object of its own.
  void ShipEach(std::initializer_list<const char*> keys) {
    ASSERT_TRUE(CatchesUp());
    for (const char* key : keys) {
      Put(key);
      ASSERT_TRUE(CatchesUp());
    }
  }
};

TEST_F(ShippingTest, KeysLeasesAndAuthComeBackExactlyAndTokensDoNot) {
  secret = kSecret;
  Boot();
  Put("before");
  ASSERT_TRUE(CatchesUp());
  Do("lease_grant { ID: 7 TTL: 600 }");
  Do("put { key: 'leased' value: 'plain words' lease: 7 }");
  Do("user_add { name: 'root' } ");
  Do("user_grant_role { user: 'root' role: 'root' }");
  Do("auth_enable {}");
  Do("issue_token { user: 'root' token_hash: 'hash' ttl_ms: 600000 }");
  Do(fmt::format("compact {{ revision: {} }}", Do("delete_range { key: 'before' }")));
  ASSERT_TRUE(CatchesUp(5s));
  ExpectRestorable();
  EXPECT_THAT(Restore()->others, SizeIs(3));
  EXPECT_THAT(Faults(), IsEmpty());
  for (const auto& [key, bytes] : bucket->Contents()) EXPECT_EQ(bytes.find("plain"), bytes.npos);
}

TEST_F(ShippingTest, AnIdleClusterShipsOnlyRareHeartbeatsAndKeepsNothing) {
  Boot();
  ShipEach({"a"});
  world.RunFor(10min);
  const size_t before = bucket->Contents().size();
  world.RunFor(5min);
  EXPECT_LE(bucket->Contents().size(), before + 10);
  ASSERT_TRUE(CatchesUp());
  world.RunFor(100ms);
  for (const auto& machine : world.machines()) {
    EXPECT_EQ(machine->replica()->store().backlog().bytes(), 0);
    EXPECT_OK(store::ScanBacklog(machine->replica()->engine(), 0, [](auto) {
      ADD_FAILURE() << "a shipped record is still stored";
      return false;
    }));
  }
}

TEST_F(ShippingTest, TheRevisionAndTheTimeBeforeAMistakeBothUndoIt) {
  Boot();
  ASSERT_TRUE(CatchesUp());
  Put("p/a");
  const int64_t before = Put("p/b");
  const uint64_t time_ms = store().backlog().mark().head().time_ms() + 50;
  Do("delete_range { key: 'p/' range_end: 'p0' }");
  Put("later");
  ASSERT_TRUE(CatchesUp());
  ASSERT_THAT(KeysAt(before), SizeIs(2));
  EXPECT_EQ(Restore({.revision = before})->keys, KeysAt(before));
  EXPECT_EQ(Restore({.time_ms = time_ms})->keys, KeysAt(before));
  EXPECT_THAT(Restore({.revision = before + 3}), Fails(Code::kOutOfRange, "revisions 1 to 5"));
  EXPECT_THAT(Restore({.time_ms = 1}), Fails(Code::kOutOfRange, "1970-01-01T00:00:00.001Z"));
}

TEST_F(ShippingTest, EachRevisionOfWritesThatArriveTogetherCanBeRestored) {
  Boot(1);
  ASSERT_TRUE(CatchesUp());
  for (int i = 0; i < 12; ++i) {
    Send(fmt::format("put {{ key: 'k{}' value: 'v{}' }}", i % 5, i));
    if (i == 3) Send("delete_range { key: 'absent' }");
    if (i == 6) Send("role_add { name: 'r' }");
    if (i == 9) Send("delete_range { key: 'k1' range_end: 'k4' }");
  }
  ASSERT_EQ(Put("last"), 15);
  ASSERT_TRUE(CatchesUp());
  for (int64_t revision = 2; revision <= 15; ++revision) {
    EXPECT_EQ(Restore({.revision = revision})->keys, KeysAt(revision)) << revision;
  }
  ExpectRestorable();
}

TEST_F(ShippingTest, EachRevisionOfLeasesThatExpireTogetherCanBeRestored) {
  Boot(1);
  ASSERT_TRUE(CatchesUp());
  for (const int id : {1, 2}) Send(fmt::format("lease_grant {{ ID: {} TTL: 5 }}", id));
  for (const int id : {1, 2}) Do(fmt::format("put {{ key: 'k{0}' lease: {0} }}", id));
  world.RunFor(10s);
  ASSERT_TRUE(CatchesUp());
  const auto between = Restore({.revision = 4});
  ASSERT_OK(between);
  ASSERT_EQ(Restore({.time_ms = between->data.point.time_ms()})->data.point.index(),
            between->data.point.index());
  ASSERT_THAT(Restore({.time_ms = between->data.point.time_ms()})->keys, IsEmpty());
  EXPECT_THAT(between->keys, SizeIs(1));
}

TEST_F(ShippingTest, AMemberThatWasRebuiltFromASnapshotShipsWhatOnlyOthersHadApplied) {
  Boot();
  ASSERT_TRUE(CatchesUp());
  Machine& heir = world.machine(MemberId{Raw(leader()->id()) % 3 + 1});
  heir.Kill();
  bucket->FailAll(absl::UnavailableError("the bucket is down"));
  world.RunFor(5s);
  for (int i = 0; i < 60; ++i) Put(std::to_string(i));
  Do(fmt::format("compact {{ revision: {} }}", Do("delete_range { key: '1' range_end: '3' }")));
  EXPECT_THAT(shipper().Status().error(), HasSubstr("the bucket is down"));
  EXPECT_GT(shipper().Status().behind_ms(), 6000);
  Start(heir);
  world.RunFor(5s);
  leader()->replica()->MoveLeader(heir.id(), [](const auto&) {});
  world.RunFor(3s);
  ASSERT_EQ(leader(), &heir);
  bucket->FailAll(absl::OkStatus());
  ASSERT_TRUE(CatchesUp());
  EXPECT_THAT(listing().snapshots, SizeIs(1));
  EXPECT_EQ(Restore({.revision = 30})->keys, KeysAt(30));
  ExpectRestorable();
}

TEST_F(ShippingTest, CompactedHistoryIsStoredAndCountedUntilItIsShipped) {
  const auto stored_changes = [&] {
    int count = 0;
    EXPECT_OK(store::ScanChanges(*store().View(), {}, [&](auto&&...) { return ++count > 0; }));
    return count;
  };
  Boot(1);
  ASSERT_TRUE(CatchesUp());
  bucket->FailAll(absl::UnavailableError("the bucket is down"));
  for (int i = 0; i < 10; ++i) Put("gone", std::string(1000, 'v'));
  Do("delete_range { key: 'gone' }");
  Do(fmt::format("compact {{ revision: {} }}", Put("kept")));
  for (int start = 0; start < 2; ++start) {
    world.RunFor(5s);
    EXPECT_LT(store().history().bytes(), 1000);
    EXPECT_GT(store().bytes(), 10'000);
    EXPECT_FALSE(store().sweeping());
    EXPECT_EQ(stored_changes(), 12);
    Restart();
  }
  bucket->FailAll(absl::OkStatus());
  ASSERT_TRUE(CatchesUp());
  EXPECT_EQ(stored_changes(), 1);
  EXPECT_LT(store().bytes(), 1000);
  EXPECT_THAT(listing().snapshots, SizeIs(1));
  EXPECT_EQ(Restore({.revision = 5})->keys, KeysAt(5));
  ExpectRestorable();
}

TEST_F(ShippingTest, AnOutageLeavesAGapSoonerThanItFillsTheQuota) {
  Boot(1);
  leader()->options().quota_bytes = 20'000;
  Restart();
  ShipEach({"a"});
  bucket->FailAll(absl::UnavailableError("the bucket is down"));
  for (int i = 0; i < 60; ++i) {
    Do(fmt::format("compact {{ revision: {} }}", Put("b", std::string(1000, 'v'))));
    world.RunFor(1s);
  }
  EXPECT_FALSE(store().alarms().Has(etcdserverpb::NOSPACE));
  bucket->FailAll(absl::OkStatus());
  ShipEach({"c"});
  EXPECT_THAT(shipper().Status().line().windows(), SizeIs(2));
}

TEST_F(ShippingTest, AnOutagePastTheCapLeavesAGapAndNoLargerBacklog) {
  settings->backlog_bytes = 5000;
  Boot();
  ShipEach({"a"});
  bucket->FailAll(absl::PermissionDeniedError("wrong credentials"));
  for (int i = 0; i < 100; ++i) {
    Put("b", std::string(100, 'v'));
    EXPECT_TRUE(i < 30 || store().backlog().bytes() < 7000);
  }
  EXPECT_GT(shipper().Status().behind_ms(), 9000);
  bucket->FailAll(absl::OkStatus());
  ShipEach({"c"});
  EXPECT_THAT(shipper().Status().line().windows(), SizeIs(2));
  EXPECT_THAT(Restore({.revision = 50}), Fails(Code::kOutOfRange, "revisions 1 to 2"));
  EXPECT_EQ(Restore({.revision = 2})->keys, KeysAt(2));
  EXPECT_THAT(Faults(), IsEmpty());
  ExpectRestorable();
}

TEST_F(ShippingTest, OneEntryThatIsLargerThanTheCapLeavesNoGap) {
  settings->backlog_bytes = 5000;
  Boot();
  ShipEach({"a"});
  Put("b");
  Put("large", std::string(50'000, 'v'));
  ASSERT_TRUE(CatchesUp());
  EXPECT_THAT(listing().snapshots, SizeIs(1));
}

TEST_F(ShippingTest, WritesPastTheCapDuringTheFirstSnapshotOfALargeStoreLeaveNoGap) {
  settings->backlog_bytes = 2000;
  Boot(1);
  Put("large", std::string(200'000, 'v'));
  ASSERT_TRUE(CatchesUp());
  secret = kSecret;
  Restart();
  leader()->Stall(WorkerQueue::kArchiving, 40s);
  world.RunFor(5s);
  const int64_t early = Put("b");
  for (int i = 0; i < 60; ++i) {
    Put("b", std::string(500, 'v'));
    world.RunFor(900ms);
  }
  ASSERT_TRUE(CatchesUp());
  EXPECT_THAT(listing().snapshots, SizeIs(2));
  EXPECT_EQ(Restore({.revision = early}).value().keys, KeysAt(early));
}

TEST_F(ShippingTest, ASnapshotIsTakenEarlyOnceTheChangesOutgrowTheLastOne) {
  settings->min_bytes_between_snapshots = 5000;
  Boot(1);
  const auto put_noise = [&] {
    std::string value;
    while (value.size() < 4000) value += fmt::format("{:x}", world.rng().Next());
    Put("a", value);
    ASSERT_TRUE(CatchesUp());
    world.RunFor(1s);
  };
  ShipEach({"a"});
  put_noise();
  EXPECT_THAT(listing().snapshots, SizeIs(1));
  // The next leader counts the changes of this one too.
  Restart();
  put_noise();
  put_noise();
  EXPECT_THAT(listing().snapshots, SizeIs(2));
  ExpectRestorable();
}

TEST_F(ShippingTest, ASlowFirstSnapshotUnderSteadyWritesIsTakenOnce) {
  settings->backlog_bytes = 20'000;
  Boot(1);
  ShipEach({"a"});
  secret = kSecret;
  Restart();
  leader()->Stall(WorkerQueue::kArchiving, 90s);
  for (int i = 0; i < 200; ++i) {
    Put("b", std::to_string(i));
    world.RunFor(900ms);
  }
  ASSERT_TRUE(CatchesUp());
  EXPECT_THAT(listing().snapshots, SizeIs(2));
  ExpectRestorable();
}

TEST_F(ShippingTest, NoSnapshotIsTakenOrDeletedWhileMembersDisagree) {
  settings->schedule = *Schedule::Parse("@every 1m");
  settings->retention = 1min;
  Boot(1);
  ShipEach({"a"});
  Do("alarm { action: ACTIVATE alarm: CORRUPT memberID: 1 }");
  const auto before = bucket->Contents();
  world.RunFor(5min);
  EXPECT_EQ(bucket->Contents(), before);
  EXPECT_THAT(shipper().Status().error(), HasSubstr("CORRUPT"));
}

TEST_F(ShippingTest, AnotherClustersDamagedHeadFailsARestoreOnlyIfItCouldBeSelected) {
  Boot(1);
  ShipEach({"a"});
  const std::string other = NewTimelineName(WallTime(), ClusterId{9}, 1);
  bucket->Set(HeadKey(other), "not JSON");
  bucket->Set(SnapshotObject(other, {}, 0, true).key, "");
  EXPECT_OK(Restore({}, {.cluster = machines::World::kCluster}));
  EXPECT_THAT(Restore(), Fails(Code::kDataLoss, HeadKey(other)));
}

TEST_F(ShippingTest, RetentionKeepsEveryPointOfItsPeriodAndLittleMore) {
  settings->schedule = *Schedule::Parse("@every 1m");
  settings->retention = 150s;
  Boot(1);
  ASSERT_TRUE(CatchesUp());
  std::vector<int64_t> revisions;
  for (int i = 0; i < 60; ++i) {
    revisions.push_back(Put(std::to_string(i % 7), std::to_string(i)));
    world.RunFor(9900ms);
  }
  for (const int64_t revision : std::span(revisions).last(15)) {
    const auto restored = Restore({.revision = revision});
    ASSERT_OK(restored);
    EXPECT_EQ(restored->keys, KeysAt(revision));
  }
  EXPECT_THAT(Restore({.revision = revisions[30]}), Fails(Code::kOutOfRange, "outside"));
  EXPECT_LE(listing().snapshots.size(), 4);
  EXPECT_GT(listing().changes[0].index(), listing().snapshots[0].index());
  EXPECT_EQ(shipper().Status().line().windows(0).first().index(), listing().snapshots[0].index());
  EXPECT_THAT(Faults(), IsEmpty());
}

// Receipts only make the loss of the last objects show.
std::map<std::string, std::string> NeededObjects(const MemoryBucket& bucket) {
  std::map<std::string, std::string> objects = bucket.Contents();
  std::erase_if(objects,
                [](auto& object) { return absl::StrContains(object.first, "/receipts/"); });
  return objects;
}

TEST_F(ShippingTest, EachMissingObjectIsNamedAndNoOlderPointPassesForTheNewest) {
  Boot();
  ShipEach({"a", "b", "c"});
  for (const auto& [key, bytes] : NeededObjects(*bucket)) {
    bucket->Erase(key);
    const std::string name = key.substr(0, std::min(key.size(), timeline().size() + 11));
    EXPECT_THAT(Restore(), Fails(Code::kDataLoss, name)) << key;
    EXPECT_THAT(Faults(), Contains(HasSubstr(name))) << key;
    bucket->Set(key, bytes);
  }
  for (const ObjectInfo& changes : listing().changes) bucket->Erase(changes.key);
  EXPECT_THAT(Restore(), Fails(Code::kDataLoss, "is missing"));
}

TEST_F(ShippingTest, EachAlteredTruncatedOrSwappedObjectIsNamed) {
  Boot();
  ShipEach({"a", "b"});
  const auto objects = NeededObjects(*bucket);
  for (const auto& [key, bytes] : objects) {
    std::string flipped = bytes;
    flipped[key.ends_with("head") ? 0 : bytes.size() - 1] ^= 1;
    const std::string& other =
        (key == objects.begin()->first ? *objects.rbegin() : *objects.begin()).second;
    for (const std::string& wrong : {flipped, bytes.substr(0, bytes.size() / 2), other}) {
      bucket->Set(key, wrong);
      EXPECT_THAT(Restore(), Fails(Code::kDataLoss, key));
    }
    bucket->Set(key, bytes);
  }
}

TEST_F(ShippingTest, AnArchiveThatLosesObjectsGetsANewSnapshot) {
  Boot();
  ShipEach({"a", "b", "c"});
  bucket->Erase(listing().changes[1].key);
  Restart();
  world.RunFor(10s);
  ExpectRestorable();

  for (const auto& [key, bytes] : bucket->Contents()) bucket->Erase(key);
  world.RunFor(70s);
  ExpectRestorable();
}

TEST_F(ShippingTest, ANewKeyBringsANewSnapshotAndOnlyOne) {
  secret = kSecret;
  Boot();
  ShipEach({"a"});
  secret = kSecret + "2";
  EXPECT_THAT(Restore(), Fails(Code::kFailedPrecondition, "snapshots/"));
  for (int i = 0; i < 2; ++i) {
    Restart();
    world.RunFor(3min);
  }
  ShipEach({"b"});
  EXPECT_THAT(listing().snapshots, SizeIs(2));
  ExpectRestorable();
}

TEST_F(ShippingTest, TwoClustersWithOneIdAndOnePrefixKeepApart) {
  ArchivedCluster twin(2, bucket);
  Boot();
  twin.Boot();
  ShipEach({"mine"});
  const auto mine = bucket->Contents();
  twin.Put("theirs");
  ASSERT_TRUE(twin.CatchesUp());
  for (const auto& [key, bytes] : mine) EXPECT_EQ(bucket->Contents().at(key), bytes);
  EXPECT_THAT(Restore(), Fails(Code::kInvalidArgument, twin.timeline()));
}

TEST_F(ShippingTest, AMemberThatForcesAClusterOnOldDataBeginsANewTimeline) {
  Boot();
  ShipEach({"a"});
  const std::string old_timeline = timeline();
  Machine& stale = world.machine(MemberId{Raw(leader()->id()) % 3 + 1});
  world.RunFor(1s);
  stale.Kill();
  ShipEach({"b", "c"});
  const auto old_objects = bucket->Contents();
  Kill();
  stale.options().force_new_cluster = true;
  Start(stale);
  AwaitLeader();
  Put("x");
  ASSERT_TRUE(CatchesUp());
  EXPECT_NE(timeline(), old_timeline);
  for (const auto& [key, bytes] : old_objects) EXPECT_EQ(bucket->Contents().at(key), bytes);
  EXPECT_THAT(Restore(), Fails(Code::kFailedPrecondition, "has a fork"));
  EXPECT_THAT(Restore({}, Own())->keys, ElementsAre(testing::Key("a"), testing::Key("x")));
  // The abandoned history has such a revision.
  EXPECT_THAT(Restore({.revision = 4}, Own()), Fails(Code::kOutOfRange, "outside"));
}

TEST_F(ShippingTest, MembersKeepNothingOnceBackupIsOffAndResumeTheTimelineWhenItIsOnAgain) {
  Boot();
  ShipEach({"a"});
  const std::string first_timeline = timeline();
  const std::optional<Settings> earlier = std::exchange(settings, std::nullopt);
  Restart();
  world.RunFor(1s);
  Put("b");
  EXPECT_EQ(store().backlog().bytes(), 0);
  EXPECT_THAT(shipper().TakeSnapshot("id"),
              Fails(Code::kFailedPrecondition, "without --backup-url"));
  settings = earlier;
  Restart();
  world.RunFor(1s);
  ShipEach({"c"});
  EXPECT_EQ(timeline(), first_timeline);
  EXPECT_THAT(Faults(), IsEmpty());
  ExpectRestorable();
}

TEST_F(ShippingTest, AFailingRetentionPassDoesNotBlockSnapshots) {
  Boot(1);
  ASSERT_TRUE(CatchesUp());
  bucket->SetFault([](MemoryBucket::Call call, const std::string&) {
    return call == MemoryBucket::Call::kList ? absl::UnavailableError("slow") : absl::OkStatus();
  });
  for (const char* request : {"first", "second"}) {
    EXPECT_TRUE(world.RunUntil([&] { return shipper().TakeSnapshot(request)->has_value(); }, 10s));
    world.RunFor(1s);
  }
}

TEST_F(ShippingTest, ARequestedSnapshotIsTakenOnceOrFailsWithTheCause) {
  Boot();
  ShipEach({"a"});
  const auto answered = [&] {
    const auto answer = shipper().TakeSnapshot("one");
    return answer.ok() && answer->has_value();
  };
  ASSERT_TRUE(world.RunUntil(answered, 5s));
  world.RunFor(5s);
  ASSERT_THAT(listing().snapshots, SizeIs(2));
  const admin::v1::Snapshot snapshot = **shipper().TakeSnapshot("one");
  EXPECT_EQ(snapshot.point().revision(), 2);
  EXPECT_EQ(snapshot.size(), listing().snapshots[1].size);

  bucket->FailAll(absl::UnavailableError("the bucket is down"));
  ASSERT_OK(shipper().TakeSnapshot("two"));
  world.RunFor(5s);
  EXPECT_THAT(shipper().TakeSnapshot("two"), Fails(Code::kUnavailable, "is down"));
}

TEST_F(ShippingTest, OneEntryThatDeletesMoreThanAFrameHoldsIsShippedWhole) {
  Boot(1);
  ASSERT_TRUE(CatchesUp());
  for (int i = 0; i < 12; ++i) Put(std::to_string(i) + std::string(500'000, 'k'));
  Put("kept");
  Do("delete_range { key: '0' range_end: ':' }");
  ASSERT_TRUE(CatchesUp());
  EXPECT_THAT(Restore()->keys, ElementsAre(testing::Key("kept")));
}

TEST_F(ShippingTest, MembersThatAllStopAtOnceShipEveryAcknowledgedWrite) {
  Boot();
  ShipEach({"a"});
  Put("b");
  const int64_t last = Put("c");
  ASSERT_LT(store().backlog().mark().shipped().revision(), last);
  Stop();
  EXPECT_EQ(Restore()->keys, KeysAt(last));
  Restart();
  ShipEach({"d"});
  EXPECT_THAT(listing().snapshots, SizeIs(1));
}

TEST_F(ShippingTest, ARollingRestartUnderWritesKeepsTheTimeline) {
  Boot();
  ShipEach({"a"});
  for (int round = 0; round < 30; ++round) {
    Machine& stopped = *leader();
    Put("b", std::to_string(round));
    // Its last upload is slow, and comes after its successor's first.
    stopped.Stall(WorkerQueue::kShipping, round % 3 * 400ms);
    Stop({&stopped});
    Start(stopped);
    AwaitLeader();
    world.RunFor(round % 4 * 300ms);
  }
  ASSERT_TRUE(CatchesUp());
  EXPECT_THAT(*ListTimelines(*bucket), SizeIs(1));
  EXPECT_THAT(listing().snapshots, SizeIs(1));
  EXPECT_THAT(Faults(), IsEmpty());
  ExpectRestorable();
}

TEST_F(ShippingTest, TheArchiveOfALoneMemberCoversTheTimeUpToItsStop) {
  Boot(1);
  ShipEach({"a"});
  world.RunFor(1s);
  const uint64_t before_stop_ms = now_ms();
  Stop();
  EXPECT_OK(Restore({.time_ms = before_stop_ms}));
}

TEST_F(ShippingTest, AStopInTheFirstMomentsTakesTheSnapshotToo) {
  Boot(1);
  const int64_t last = Put("a");
  ASSERT_THAT(bucket->Contents(), IsEmpty());
  Stop();
  EXPECT_EQ(Restore()->keys, KeysAt(last));
}

TEST_F(ShippingTest, AnOutageShowsOnAnIdleClusterWhateverTheClockSaid) {
  Boot();
  ShipEach({"a"});
  SetClockError(8h);
  bucket->FailAll(absl::UnavailableError("down"));
  Put("under a fast clock");
  SetClockError({});
  world.RunFor(50s);
  leader()->Kill();
  world.RunFor(20s);
  EXPECT_GT(shipper().Status().behind_ms(), 69'000);

  Restart();
  bucket->FailAll(absl::OkStatus());
  ASSERT_TRUE(CatchesUp());
  bucket->FailAll(absl::FailedPreconditionError("no such bucket"));
  world.RunFor(70s);
  EXPECT_GT(shipper().Status().behind_ms(), 60'000);
  EXPECT_THAT(shipper().Status().error(), HasSubstr("no such bucket"));
}

TEST_F(ShippingTest, AQuietClusterCanBeRestoredToAnyTimeUpToNow) {
  Boot();
  ShipEach({"a"});
  world.RunFor(2h);
  for (const Duration ago : {Duration(100min), Duration(10min), Duration(35s)}) {
    EXPECT_EQ(Restore({.time_ms = now_ms() - Milliseconds(ago)})->keys, KeysAt(2));
  }
  const RestoreTarget present{.time_ms = now_ms()};
  EXPECT_THAT(Restore(present), Fails(Code::kUnavailable, "not yet uploaded"));
  world.RunFor(31s);
  EXPECT_OK(Restore(present));
  EXPECT_THAT(Restore({.time_ms = now_ms() + 60'000}), Fails(Code::kOutOfRange, "outside"));
}

// Random work, crashes, partitions and failures of the bucket.
class SeededShippingTest : public testing::TestWithParam<int>, protected ArchivedCluster {
 protected:
  SeededShippingTest() : ArchivedCluster(GetParam()), dice_(GetParam()) {}

  void Work() {
    const int n = dice_.Below(6);
    const int64_t revision = leader() ? store().history().revision() : 1;
    const std::string commands[] = {
        fmt::format("put {{ key: 'k{}' value: '{}' }}", n, dice_.Next()),
        fmt::format("put {{ key: 'l{}' value: 'v' lease: {} }}", dice_.Below(6), n + 1),
        fmt::format("delete_range {{ key: 'k{}' range_end: 'k{}' }}", n, n + 2),
        fmt::format("lease_grant {{ ID: {} TTL: {} }}", n + 1, 3 + dice_.Below(20)),
        fmt::format("compact {{ revision: {} }}", std::max<int64_t>(revision - n, 1)),
        fmt::format("role_add {{ name: 'r{}' }}", n),
        fmt::format("role_delete {{ role: 'r{}' }}", n)};
    Send(commands[dice_.Chance(0.5) ? 0 : dice_.Below(std::size(commands))]);
  }

  void Harm() {
    Machine& victim = leader() && dice_.Chance(0.6) ? *leader() : *dice_.Pick(world.machines());
    world.Heal();
    if (!victim.on()) return Start(victim);
    if (dice_.Chance(0.3)) return world.Isolate(victim.id());
    if (dice_.Chance(0.3)) return victim.Pause(dice_.Between(1s, 4s));
    victim.Crash();
    if (dice_.Chance(0.8)) Start(victim);
  }

  void Run() {
    world.conditions = {.slow_disk = 0.02, .worst_delay = 3s};
    double failures = 0;
    bucket->SetFault([&](MemoryBucket::Call, const std::string&) {
      return dice_.Chance(failures) ? absl::UnavailableError("down") : absl::OkStatus();
    });
    for (int step = 0; step < 400; ++step) {
      Work();
      if (dice_.Chance(0.03)) Harm();
      if (dice_.Chance(0.03)) failures = dice_.Below(3) * 0.5 * dice_.Below(2);
      world.RunFor(dice_.Between(0ms, 500ms));
    }
    bucket->FailAll(absl::OkStatus());
    world.conditions = {};
    world.Heal();
    for (const auto& machine : world.machines()) {
      if (!machine->on()) Start(*machine);
    }
    world.RunFor(40s);
  }

  machines::SeededRandom dice_;
};

TEST_P(SeededShippingTest, EveryRevisionInAWindowIsRestoredExactly) {
  const bool gaps = GetParam() % 3 == 0;
  if (gaps) settings->backlog_bytes = 4000;
  settings->schedule = *Schedule::Parse("@every 1m");
  Boot();
  ASSERT_TRUE(CatchesUp());
  Run();
  ASSERT_TRUE(CatchesUp());
  ExpectRestorable();
  EXPECT_THAT(*ListTimelines(*bucket), SizeIs(1));
  EXPECT_THAT(Faults(), IsEmpty());
  const std::vector<admin::v1::Window> windows = listing().Windows();
  EXPECT_TRUE(gaps || windows.size() == 1);
  for (const admin::v1::Window& window : windows) {
    const int64_t first = window.first().revision();
    for (int i = 0; i < 4; ++i) {
      const int64_t revision = first + dice_.Below(window.last().revision() - first + 1);
      const auto restored = Restore({.revision = revision});
      ASSERT_OK(restored);
      EXPECT_EQ(restored->data.point.revision(), revision);
      EXPECT_EQ(restored->keys, KeysAt(revision));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, SeededShippingTest,
                         testing::Range<int>(1, 1 + FromEnvironment("QUORATE_SEEDS", 100)));

}  // namespace
}  // namespace quorate::archive

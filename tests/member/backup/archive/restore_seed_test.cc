#include "member/backup/restore/survivor_export.h"
#include "member/common/base/password.h"
#include "tests/member/backup/archive/archived_cluster.h"

namespace quorate::archive {
namespace {

using State = host::Host::State;

constexpr auto kRefused = absl::StatusCode::kFailedPrecondition;

class RestoreSeedTest : public testing::Test, protected ArchivedCluster {
 protected:
  void SetUp() override { Boot(); }

  Machine& AddSeedMember() {
    Machine& seed_member = world.AddMachine();
    seed_member.Start();
    found_.set_cluster_id(0xc2);
    *found_.mutable_member() = seed_member.Describe(api::Member::VOTER);
    found_.mutable_member()->set_incarnation(Raw(seed_member.host().incarnation()));
    found_.set_root_password("new");
    found_.set_enable_auth(true);
    return seed_member;
  }

  static host::Host::Copier CopierOf(Machine& survivor) {
    return [&survivor](engine::Engine& engine, auto&) -> absl::StatusOr<host::RestoreResult> {
      restore::ExportImporter importer(engine);
      for (restore::ExportReader reader(*survivor.host().data()); !reader.done();) {
        QUORATE_ASSIGN_OR_RETURN(const auto response, reader.Next());
        QUORATE_RETURN_IF_ERROR(importer.Add(response));
      }
      QUORATE_ASSIGN_OR_RETURN(const RestoredData copy, importer.Finish());
      QUORATE_RETURN_IF_ERROR(DetachFromOldCluster(copy, engine));
      host::RestoreResult restored{.compact_revision = 1000};
      restored.origin.set_first_revision(1000);
      return restored;
    };
  }

  absl::StatusOr<bool> Refound(Machine& seed_member, const host::Host::Copier& copy) {
    return seed_member.host().RestoreSeed(found_, copy,
                                          [this](absl::Status status) { outcome_ = status; });
  }

  Machine& Follower() { return world.machine(MemberId{Raw(leader()->id()) % 3 + 1}); }
  static absl::Status Fence(Machine& machine) {
    return machine.host().Fence(machines::World::kCluster, "a test");
  }

  admin::v1::FoundRequest found_;
  absl::Status outcome_;
};

TEST_F(RestoreSeedTest, AWriteThatTheSurvivorHeldButNeverSawCommittedIsKept) {
  Put("applied");
  Machine& survivor = Follower();
  const LogIndex before = survivor.replica()->core().log().last().index;
  Send("put { key: 'in the tail' }");
  ASSERT_TRUE(
      world.RunUntil([&] { return survivor.replica()->core().log().last().index > before; }, 1s));
  world.Isolate(survivor.id());
  world.RunFor(100ms);
  ASSERT_EQ(KeysIn(survivor.replica()->engine()).size(), 1);
  ASSERT_OK(Fence(survivor));
  survivor.LosePower();
  survivor.Start();
  ASSERT_EQ(survivor.host().state(), State::kFenced);

  Machine& seed_member = AddSeedMember();
  ASSERT_OK(Refound(seed_member, CopierOf(survivor)));
  ASSERT_TRUE(world.RunUntil([&] { return seed_member.serving(); }, 5s));
  EXPECT_EQ(KeysIn(seed_member.replica()->engine()), KeysAt(3));
  EXPECT_EQ(seed_member.host().Inspect().revision(), 1000);
  EXPECT_EQ(seed_member.host().Inspect().configuration().members_size(), 1);
}

TEST_F(RestoreSeedTest, ASurvivorSendsItsKeysButNotItsBacklog) {
  ASSERT_TRUE(CatchesUp());
  Send("put { key: 'unshipped' }");
  ASSERT_TRUE(world.RunUntil([&] { return store().backlog().bytes() > 0; }, 1s));
  Machine& survivor = *leader();
  ASSERT_OK(Fence(survivor));

  api::Records records;
  ASSERT_OK(store::Parse(restore::ExportReader(*survivor.host().data()).Next().value().records(),
                         records));
  const auto count = [&](store::Table table) {
    return std::ranges::count(records.keys(), table,
                              [](auto& key) { return store::Table{key[0]}; });
  };
  EXPECT_EQ(count(store::Table::kHistory), 1);
  EXPECT_EQ(count(store::Table::kBacklog), 0);
}

TEST_F(RestoreSeedTest, RootGetsTheNewPasswordTokensAndAlarmsGoAndLeasesStillExpire) {
  Do("user_add { name: 'root' options { no_password: true } }");
  Do("user_add { name: 'alice' }");
  Do("user_grant_role { user: 'root' role: 'root' }");
  Do("auth_enable {}");
  Do("issue_token { user: 'alice' token_hash: 'hash' ttl_ms: 600000 }");
  for (int i = 0; i < 20; ++i) Put("so that the lease is granted at a high index");
  Do("lease_grant { ID: 7 TTL: 5 }");
  Do("alarm { action: ACTIVATE alarm: NOSPACE memberID: 1 }");
  const auto token = FromText<api::Caller>("token { hash: 'hash' }");
  ASSERT_OK(store().auth().Identify(token));
  Machine& survivor = *leader();
  ASSERT_OK(Fence(survivor));

  Machine& seed_member = AddSeedMember();
  ASSERT_OK(Refound(seed_member, CopierOf(survivor)));
  ASSERT_TRUE(world.RunUntil([&] { return seed_member.serving(); }, 5s));
  const store::Store& store = seed_member.replica()->store();
  EXPECT_TRUE(PasswordMatches("new", *store.auth().PasswordHash("root")));
  EXPECT_OK(store.auth().PasswordHash("alice"));
  EXPECT_FALSE(store.auth().Identify(token).ok());
  EXPECT_TRUE(store.alarms().List().empty());
  EXPECT_EQ(store.quotas().Of(survivor.id()), -1);
  EXPECT_NE(store.leases().Find(7), nullptr);
  EXPECT_TRUE(world.RunUntil([&] { return store.leases().Find(7) == nullptr; }, 10s));
}

TEST_F(RestoreSeedTest, AFencedMemberNeverVotesOrChangesAgain) {
  Machine& fenced = Follower();
  EXPECT_THAT(fenced.host().Fence(ClusterId{9}, ""), Fails(kRefused, "cluster"));
  ASSERT_OK(Fence(fenced));
  EXPECT_OK(Fence(fenced));
  Machine& retired = *leader();
  retired.Kill();
  retired.options().retired = true;
  retired.Start();
  retired.Kill();
  retired.options().retired = false;
  retired.Start();
  const std::string view = fenced.host().Inspect().DebugString();
  world.RunFor(30s);
  EXPECT_EQ(leader(), nullptr);
  EXPECT_EQ(retired.host().state(), State::kFenced);
  EXPECT_EQ(fenced.host().Inspect().DebugString(), view);
}

TEST_F(RestoreSeedTest, AFailedCopyLeavesTheDiskBlankAndAnEmptyClusterIsNoRestoredOne) {
  Machine& seed_member = AddSeedMember();
  const auto failing = [](auto&, auto&) { return absl::DataLossError("an object is missing"); };
  EXPECT_TRUE(*Refound(seed_member, failing));
  EXPECT_FALSE(*Refound(seed_member, failing));
  world.RunFor(1s);
  EXPECT_THAT(outcome_, Fails(absl::StatusCode::kDataLoss, "missing"));
  EXPECT_EQ(seed_member.host().state(), State::kBlank);
  ASSERT_OK(seed_member.host().BootstrapSeed(found_));
  EXPECT_THAT(Refound(seed_member, failing), Fails(kRefused, "without the old data"));
}

TEST_F(RestoreSeedTest, APowerCutDuringARestoreLeavesABlankDiskOrAllTheData) {
  Put("a");
  Machine& survivor = *leader();
  ASSERT_OK(Fence(survivor));
  Machine& seed_member = AddSeedMember();
  int cuts = 0;
  for (; seed_member.host().state() == State::kBlank; ++cuts) {
    seed_member.disk().StopAfter(cuts);
    ASSERT_OK(Refound(seed_member, CopierOf(survivor)));
    world.RunFor(10ms);
    if (seed_member.on()) seed_member.LosePower();
    seed_member.Start();
  }
  EXPECT_GT(cuts, 5);
  ASSERT_TRUE(world.RunUntil([&] { return seed_member.serving(); }, 5s));
  EXPECT_EQ(KeysIn(seed_member.replica()->engine()), KeysAt(2));
  EXPECT_TRUE(seed_member.host().Inspect().auth_enabled());
  EXPECT_TRUE(seed_member.host().Inspect().has_origin());
  EXPECT_FALSE(*Refound(seed_member, CopierOf(survivor)));
}

TEST(BumpRevisionsTest, PassesWhatAnUnknownSiblingCanHaveServed) {
  const WallTime now = std::chrono::sys_days(std::chrono::year(2027) / 1 / 4);
  const int64_t sibling = BumpRevisions(500, now).current;
  EXPECT_GT(BumpRevisions(500, now + 10s).current, sibling + 10 * 500'000);
  EXPECT_EQ(BumpRevisions(sibling, now).current, sibling + 1'000'000'000);
  EXPECT_EQ(BumpRevisions(500, WallTime()).compacted, 1'000'000'500);
}

}  // namespace
}  // namespace quorate::archive

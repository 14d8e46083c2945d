#include "member/common/base/errors.h"
#include "member/store/hash.h"
#include "tests/member/store/store_fixture.h"

namespace quorate::store {
namespace {

using testing::ElementsAre;

class LeaseTest : public StoreFixture {
 protected:
  void SetUp() override {
    for (const char* command :
         {"lease_grant { ID: 1 TTL: 9 }", "lease_grant { ID: -2 TTL: 9 }",
          "put { key: 'b' lease: 1 }", "put { key: 'a' lease: 1 }", "put { key: 'c' lease: -2 }"}) {
      ASSERT_OK(Apply(command));
    }
    Reopen();
  }

  std::vector<std::string> KeysOf(int64_t lease) {
    return {store_->history().KeysOf(lease).begin(), store_->history().KeysOf(lease).end()};
  }
};

TEST_F(LeaseTest, APutMovesKeepsOrDetachesItsKey) {
  EXPECT_EQ(Apply("lease_grant { ID: 1 }").status(), errors::LeaseExists());
  ASSERT_OK(Apply("put { key: 'c' lease: 1 }"));
  ASSERT_OK(Apply("put { key: 'a' ignore_lease: true }"));
  ASSERT_OK(Apply("put { key: 'b' }"));
  EXPECT_THAT(KeysOf(1), ElementsAre("a", "c"));
  EXPECT_THAT(KeysOf(-2), ElementsAre());
}

TEST_F(LeaseTest, ARevokeDeletesItsKeysInOrderInOneRevision) {
  EXPECT_EQ(Apply("lease_revoke { ID: 1 }")->revision(), 5);
  EXPECT_EQ(Apply("lease_revoke { ID: 1 }").status(), errors::LeaseNotFound());
  ASSERT_OK(store_->Commit());
  EXPECT_THAT(store_->applied_batch().events,
              ElementsAre(testing::Field(&Event::key, "a"), testing::Field(&Event::key, "b")));
  Reopen();
  EXPECT_EQ(store_->leases().Find(1), nullptr);
  EXPECT_THAT(KeysOf(-2), ElementsAre("c"));
}

TEST_F(LeaseTest, AnExpiryIgnoresALeaseOfAnotherTermOrALaterGrant) {
  Apply("lease_decisions { term: 7 as_of: 9 expired: 1 }").IgnoreError();
  ASSERT_OK(Apply("lease_decisions { term: 1 as_of: 1 expired: -2 }"));
  EXPECT_EQ(store_->leases().all().size(), 2);
  EXPECT_EQ(Apply("lease_decisions { term: 1 as_of: 9 expired: [1, -2, 3] }")->revision(), 6);
}

TEST_F(LeaseTest, EachAlarmRefusesOnlyWhatItMust) {
  ASSERT_OK(Apply("alarm { action: ACTIVATE alarm: NOSPACE memberID: 5 }"));
  Reopen();
  EXPECT_EQ(Apply("txn { failure { request_put { key: 'a' } } }").status(), errors::NoSpace());
  EXPECT_EQ(Apply("lease_grant { ID: 3 }").status(), errors::NoSpace());
  EXPECT_OK(Apply("lease_revoke { ID: 1 }"));
  ASSERT_OK(Apply("alarm { action: ACTIVATE alarm: CORRUPT }"));
  EXPECT_EQ(Apply("delete_range { key: 'c' }").status(), errors::Corrupt());
  EXPECT_EQ(Apply("alarm { action: DEACTIVATE alarm: NOSPACE }")->alarm().alarms_size(), 0);
}

TEST_F(LeaseTest, HashDigestAndSizeDependOnNeitherTheSweepNorARestart) {
  for (int i = 0; i < 900; ++i) ASSERT_OK(Apply(fmt::format("put {{ key: 'k{}' }}", i % 7)));
  ASSERT_OK(store_->Commit());
  ASSERT_OK(Apply("compact { revision: 800 }"));
  const auto hash = [&] { return HistoryHash(*store_, 850).Compute(false).value(); };
  const uint32_t unswept = hash();
  const uint64_t digest = store_->history().digest();
  const uint64_t large = store_->bytes();
  while (store_->history().sweeping()) ASSERT_OK(store_->Commit());
  const uint64_t small = store_->bytes();
  Reopen();
  EXPECT_EQ(hash(), unswept);
  EXPECT_EQ(store_->history().digest(), digest);
  EXPECT_EQ(store_->bytes(), small);
  EXPECT_LT(small, large / 5);
}

using HashTest = StoreFixture;

TEST_F(HashTest, IsEtcdsHash) {
  ASSERT_OK(Apply("put { key: 'a' value: '1' }"));
  ASSERT_OK(store_->Commit());
  EXPECT_EQ(HistoryHash(*store_, 2).Compute(false).value(), 2587454935);
}

TEST_F(HashTest, OfCompactedPutsThoseCountThatAreStillLiveOrAllIfNoKeyIs) {
  // These are the revisions 2 to 9.
  for (const char* command : {"put { key: 'a' }", "put { key: 'b' }", "put { key: 'c' }",
                              "put { key: 'a' }", "delete_range { key: 'c' }", "put { key: 'd' }",
                              "put { key: 'b' }", "delete_range { key: 'a' range_end: 'z' }"}) {
    ASSERT_OK(Apply(command));
  }
  ASSERT_OK(store_->Commit());
  const auto all = store_->View();
  const auto hash_of = [&](const std::vector<Revision>& revisions) {
    engine::Crc32c crc;
    crc.Add("key");
    EXPECT_OK(ScanChanges(*all, {}, [&](KeyChange change, const auto&, std::string_view bytes) {
      if (std::ranges::count(revisions, change.revision) > 0) {
        crc.Add(EtcdRevisionKey(change).append(bytes));
      }
      return true;
    }));
    return crc.checksum();
  };
  ASSERT_OK(Apply("compact { revision: 7 }"));
  for (const bool swept : {false, true}) {
    ASSERT_EQ(store_->history().sweeping(), !swept);
    EXPECT_EQ(HistoryHash(*store_, 7).Compute(false).value(), hash_of({3, 5, 7}));
    EXPECT_EQ(HistoryHash(*store_, 8).Compute(false).value(), hash_of({5, 7, 8}));
    EXPECT_EQ(HistoryHash(*store_, 9).Compute(false).value(), hash_of({3, 5, 7, 8, 9}));
    while (store_->history().sweeping()) ASSERT_OK(store_->Commit());
  }
}

}  // namespace
}  // namespace quorate::store

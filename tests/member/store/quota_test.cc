#include <gtest/gtest.h>

#include "member/common/base/errors.h"
#include "tests/member/store/store_fixture.h"

namespace quorate::store {
namespace {

class QuotaTest : public StoreFixture {
 protected:
  static constexpr uint64_t kQuota = 100'000;

  void SetUp() override {
    Configure("members { id: 1 } members { id: 2 }");
    ASSERT_OK(Apply("raise_format: 2"));
    ASSERT_OK(Apply(fmt::format("set_quota {{ member: 1 bytes: {} }}", kQuota)));
    ASSERT_OK(Apply("set_quota { member: 2 bytes: 5000000 }"));
  }

  void Configure(const std::string& members) {
    api::Entry entry;
    entry.set_index(store_->applied().index() + 1);
    *entry.mutable_configuration() = FromText<api::Configuration>(members);
    ASSERT_OK(store_->Apply(entry, [](const api::Command&) { return false; }));
  }

  // `{0}` in the command is its number, and `{1}` is 10,000 bytes. Returns how many took effect.
  int ApplyUntilRefused(const std::string& command) {
    for (int count = 0; count < 5000; ++count) {
      const auto result = Apply(fmt::format(fmt::runtime(command), count + 1, large_));
      if (result.ok()) {
        EXPECT_LT(store_->bytes(), kQuota);
        continue;
      }
      EXPECT_EQ(result.status(), errors::NoSpace());
      EXPECT_TRUE(store_->alarms().Has(etcdserverpb::NOSPACE));
      return count;
    }
    return -1;
  }

  void Disarm() { ASSERT_OK(Apply("alarm { action: DEACTIVATE alarm: NOSPACE }")); }

  const std::string large_ = std::string(10'000, 'x');
};

TEST_F(QuotaTest, APutThatKeepsItsValueCountsThatValue) {
  ASSERT_OK(Apply("put { key: 'big' value: '" + large_ + "' }"));
  EXPECT_EQ(ApplyUntilRefused("put {{ key: 'big' ignore_value: true }}"), 8);
}

TEST_F(QuotaTest, APutInANestedTxnThatKeepsItsValueCountsThatValue) {
  ASSERT_OK(Apply("put { key: 'big' value: '" + large_ + "' }"));
  EXPECT_EQ(ApplyUntilRefused("txn {{ success {{ request_txn {{ success {{ request_put {{"
                              " key: 'big' ignore_value: true }} }} }} }} }}"),
            8);
}

TEST_F(QuotaTest, OnlyTheBranchThatRunsCounts) {
  const std::string put = "{ request_put { key: 'a' value: '" + std::string(kQuota, 'x') + "' } }";
  EXPECT_OK(Apply("txn { failure " + put + " }"));
  EXPECT_EQ(Apply("txn { success " + put + " }").status(), errors::NoSpace());
  EXPECT_EQ(store_->history().revision(), 1);
}

TEST_F(QuotaTest, LeasesCount) {
  EXPECT_EQ(ApplyUntilRefused("lease_grant {{ ID: {0} TTL: 5 }}"), kQuota / Leases::kBytesEach);
}

TEST_F(QuotaTest, UsersCountUntilTheyAreDeleted) {
  EXPECT_EQ(ApplyUntilRefused("user_add {{ name: '{0}{1}' }}"), 4);
  const uint64_t bytes = store_->bytes();
  Reopen();
  EXPECT_EQ(store_->bytes(), bytes);
  for (int i = 1; i <= 4; ++i) {
    ASSERT_OK(Apply(fmt::format("user_delete {{ name: '{}{}' }}", i, large_)));
  }
  Disarm();
  EXPECT_EQ(store_->bytes(), 0);
}

TEST_F(QuotaTest, PermissionsCount) {
  ASSERT_OK(Apply("role_add { name: 'r' }"));
  EXPECT_EQ(ApplyUntilRefused("role_grant_permission {{ name: 'r' perm {{ key: '{0}{1}' }} }}"), 8);
}

TEST_F(QuotaTest, DeletesAndChangesOfPasswordPassAFullStore) {
  ASSERT_OK(Apply("user_add { name: 'u' }"));
  ASSERT_GT(ApplyUntilRefused("put {{ key: '{0}{1}' }}"), 0);
  EXPECT_OK(Apply("delete_range { key: '0' range_end: 'z' }"));
  EXPECT_GT(store_->bytes(), kQuota);
  EXPECT_OK(Apply("user_change_password { name: 'u' hashedPassword: 'aGFzaA==' }"));
}

TEST_F(QuotaTest, TheQuotaCheckDoesNotDependOnTheSweepsProgress) {
  const int puts = ApplyUntilRefused("put {{ key: 'a' value: '{1}' }}");
  ASSERT_OK(Apply(fmt::format("compact {{ revision: {} }}", puts + 1)));
  Disarm();
  // Nothing has been swept, as on a member that applies all of this in one batch.
  EXPECT_EQ(ApplyUntilRefused("put {{ key: 'a' value: '{1}' }}"), puts - 1);
}

TEST_F(QuotaTest, CompactedHistoryCountsForTheBacklogButRaisesNoAlarm) {
  ASSERT_OK(Apply("mark_archive { start: 'line' }"));
  const int puts = ApplyUntilRefused("put {{ key: 'a' value: '{1}' }}");
  EXPECT_EQ(store_->backlog().NeedsAfter(), 1) << "dropping it would have freed nothing";
  ASSERT_OK(Apply(fmt::format("compact {{ revision: {} }}", puts + 1)));
  Disarm();
  const uint64_t bytes = store_->bytes();
  Reopen();
  EXPECT_EQ(store_->bytes(), bytes);

  EXPECT_EQ(ApplyUntilRefused("put {{ key: 'a' value: '{1}' }}"), puts - 1);
  Reopen();
  EXPECT_EQ(store_->backlog().NeedsAfter(), puts + 1);
}

TEST_F(QuotaTest, TheSmallestQuotaAppliesUntilItsMemberLeaves) {
  Reopen();
  EXPECT_EQ(store_->quotas().smallest(), kQuota);
  Configure("members { id: 2 }");
  ASSERT_OK(Apply("set_quota { member: 1 bytes: 7 }"));
  Reopen();
  EXPECT_EQ(store_->quotas().smallest(), 5'000'000);
  ASSERT_OK(Apply("set_quota { member: 2 bytes: -1 }"));
  EXPECT_EQ(store_->quotas().smallest(), std::nullopt);
}

}  // namespace
}  // namespace quorate::store

#include "member/diagnosis/usage_scan.h"

#include <gmock/gmock.h>

#include "member/common/reports/usage.h"
#include "member/store/record_size.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/member/store/store_fixture.h"

namespace quorate::diagnosis {
namespace {

using admin::v1::UsageRequest;
using admin::v1::UsageResponse;
using testing::HasSubstr;

class UsageScanTest : public store::StoreFixture {
 protected:
  void Put(const std::string& key, size_t bytes, int64_t lease = 0) {
    api::Command command;
    command.mutable_put()->set_key(key);
    command.mutable_put()->set_value(std::string(bytes, 'v'));
    command.mutable_put()->set_lease(lease);
    ASSERT_OK(Apply(command));
  }

  void ChangeAtRandom(machines::SeededRandom& dice) {
    std::string key(1 + dice.Below(7), ' ');
    for (char& byte : key) byte = "ab//:\xff"[dice.Below(6)];
    if (dice.Chance(0.8)) return Put(key, dice.Below(100));
    api::Command command;
    command.mutable_delete_range()->set_key(key);
    ASSERT_OK(Apply(command));
  }

  UsageResponse Scan(const std::string& request, int64_t budget = 1000) {
    UsageScan scan(FromText<UsageRequest>(request));
    while (!scan.Continue(store_->history(), store_->leases(), budget)) continue;
    return std::move(scan).Finish();
  }

  // The live keys under `prefix` and the size of their records, as a client reads them.
  std::pair<uint64_t, uint64_t> ReadLive(const std::string& prefix) {
    std::pair<uint64_t, uint64_t> live;
    const auto all = Range(FromText<etcdserverpb::RangeRequest>("key: '\\0' range_end: '\\0'"));
    for (const mvccpb::KeyValue& kv : all.value().kvs()) {
      if (!kv.key().starts_with(prefix)) continue;
      ++live.first;
      live.second += kv.ByteSizeLong() + store::RecordSize({});
    }
    return live;
  }
};

TEST_F(UsageScanTest, AgreesWithWhatIsReadAndWithTheQuotaWhateverTheBudget) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    machines::SeededRandom dice(seed);
    for (int i = 0; i < 40; ++i) ChangeAtRandom(dice);
    ASSERT_OK(store_->Commit());
    const UsageResponse usage = Scan("depth: 16 limit: 1000");
    EXPECT_EQ(usage.total().live_bytes() + usage.total().history_bytes(),
              store_->history().bytes());
    EXPECT_EQ(Scan("depth: 16 limit: 1000", 1 + dice.Below(5)).DebugString(), usage.DebugString());
    ASSERT_FALSE(usage.prefixes().empty());
    for (const UsageResponse::Row& row : usage.prefixes()) {
      EXPECT_EQ(std::pair(row.keys(), row.live_bytes()), ReadLive(row.name())) << row.name();
    }
    for (const std::string prefix : {"a", "/", "a/"}) {
      const UsageResponse::Row total = Scan("prefix: '" + prefix + "'", 3).total();
      EXPECT_EQ(std::pair(total.keys(), total.live_bytes()), ReadLive(prefix)) << prefix;
    }
  }
}

TEST_F(UsageScanTest, ShowsATreeOfTheLargestPrefixesAndWhatElseTakesSpace) {
  ASSERT_OK(Apply("lease_grant { ID: 255 TTL: 60 }"));
  ASSERT_OK(Apply("lease_grant { ID: -1 TTL: 60 }"));
  Put("/apps/shop/carts/1", 40 << 10, 255);
  Put("/apps/shop/carts/2", 20 << 10, 255);
  Put("/apps/shop/users/1", 10 << 10);
  for (int i = 0; i < 3; ++i) Put("/jobs/\x1b[2J\n/state", 10 << 10);
  Put("/tiny/key", 1);
  UsageResponse usage = Scan("limit: 4");
  EXPECT_EQ(reports::UsageAsText(usage).substr(reports::UsageAsText(usage).find("KEYS")),
            R"(KEYS  LEASED  LIVE    HISTORY  PREFIX
5     2       80 KiB  20 KiB   (all)
3     2       70 KiB  0 B        /apps/shop/
2     2       60 KiB  0 B          /apps/shop/carts/
1     0       10 KiB  0 B          /apps/shop/users/
1     0       10 KiB  20 KiB     "/jobs/\x1b[2J\n/"

The largest keys
LIVE    HISTORY  CHANGES  KEY
40 KiB  0 B      1        /apps/shop/carts/1
20 KiB  0 B      1        /apps/shop/carts/2
10 KiB  0 B      1        /apps/shop/users/1
10 KiB  20 KiB   3        "/jobs/\x1b[2J\n/state"
52 B    0 B      1        /tiny/key

The most rewritten keys
LIVE    HISTORY  CHANGES  KEY
10 KiB  20 KiB   3        "/jobs/\x1b[2J\n/state"

Leases in the whole store: 2, of which 1 have no keys
KEYS  TTL  LEASE
2     60s  00000000000000ff
)");
  EXPECT_THAT(reports::LargestPrefixText(usage),
              HasSubstr(R"(is "/apps/shop/carts/", with 60 KiB)"));
}

TEST_F(UsageScanTest, ALongKeyIsCutAndTooMuchIsRefused) {
  Put("/a/" + std::string(2000, 'k') + "/b", 1);
  const UsageResponse usage = Scan("");
  EXPECT_EQ(usage.largest_keys(0).name().size(), UsageScan::kMaxNameBytes);
  ASSERT_EQ(usage.prefixes_size(), 1);
  EXPECT_EQ(usage.prefixes(0).name(), "/a/");
  for (const char* request : {"depth: 17", "limit: 1001"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(UsageScan::Validate(FromText<UsageRequest>(request))));
  }
}

}  // namespace
}  // namespace quorate::diagnosis

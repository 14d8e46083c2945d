// A member that is cut off answers only the reads that ask to be serializable.
#include "member/common/base/errors.h"
#include "member/requests/kv.h"
#include "member/requests/leases.h"
#include "tests/member/service/three_members.h"

namespace quorate::service {
namespace {

class StaleReadsTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(members_.Ask(1, requests::GrantLease, "ID: 7 TTL: 600").ok());
    ASSERT_TRUE(members_.Ask(1, requests::Put, "key: 'lock' lease: 7").ok());
    members_.Settle();
    members_.world().Isolate(MemberId{3});
    ASSERT_TRUE(members_.Ask(1, requests::RevokeLease, "ID: 7").ok());
  }

  const std::string held_ = "compare { key: 'lock' target: CREATE create_revision: 2 }";
  ThreeMembers members_;
};

TEST_F(StaleReadsTest, ATxnNeedsAQuorumUnlessItHasRangesAndAllAreSerializable) {
  const std::string local = "success { request_range { key: 'lock' serializable: true } }";
  for (const std::string& txn : {held_, std::string(), held_ + "success { request_txn {} }",
                                 held_ + local + "failure { request_range { key: 'a' } }"}) {
    EXPECT_FALSE(members_.Ask(3, requests::Txn, txn).ok()) << txn;
  }
  EXPECT_TRUE(members_.Ask(3, requests::Txn, held_ + local).value().succeeded());
  members_.world().Heal();
  EXPECT_FALSE(members_.Ask(3, requests::Txn, held_).value().succeeded());
}

TEST_F(StaleReadsTest, LeasesAreListedOnlyWithAQuorum) {
  EXPECT_EQ(members_.Ask(3, requests::ListLeases, "").status(), errors::TimedOut());
  members_.world().Heal();
  EXPECT_EQ(members_.Ask(3, requests::ListLeases, "").value().leases_size(), 0);
}

}  // namespace
}  // namespace quorate::service

#include "tests/member/store/store_fixture.h"

namespace quorate::store {
namespace {

using ReadOnlyTest = StoreFixture;

TEST_F(ReadOnlyTest, RefusesEveryWriteUntilItIsLiftedAlsoAfterARestart) {
  ASSERT_OK(Apply("lease_grant { ID: 1 TTL: 60 }"));
  ASSERT_OK(Apply("put { key: 'a' lease: 1 }"));
  ASSERT_OK(Apply("set_read_only: 'a restore'"));
  Reopen();
  const Revision revision = store_->history().revision();
  const std::vector<std::string> writes = {"put { key: 'b' }",
                                           "delete_range { key: 'b' }",
                                           "txn { success { request_put { key: 'c' } } }",
                                           "compact { revision: 2 }",
                                           "lease_grant { ID: 2 TTL: 60 }",
                                           "lease_revoke { ID: 2 }",
                                           "lease_decisions { term: 1 as_of: 9 expired: 1 }",
                                           "role_add { name: 'r' }",
                                           "role_delete { role: 'r' }"};
  for (const std::string& write : writes) {
    EXPECT_THAT(Apply(write), Fails(absl::StatusCode::kFailedPrecondition, "written: a restore"))
        << write;
  }
  EXPECT_EQ(store_->history().revision(), revision);

  ASSERT_OK(Apply("set_read_only: ''"));
  Reopen();
  for (const std::string& write : writes) EXPECT_OK(Apply(write)) << write;
}

TEST_F(ReadOnlyTest, AllowsTheClustersInternalCommands) {
  ASSERT_OK(Apply("lease_grant { ID: 1 TTL: 60 }"));
  ASSERT_OK(Apply("set_read_only: 'a restore'"));
  for (const char* command :
       {"lease_decisions { term: 1 as_of: 9 checkpoints { id: 1 } }", "compare_digests {}",
        "touch_tokens {}", "expire_tokens {}", "alarm { action: ACTIVATE alarm: NOSPACE }"}) {
    EXPECT_OK(Apply(command)) << command;
  }
}

}  // namespace
}  // namespace quorate::store

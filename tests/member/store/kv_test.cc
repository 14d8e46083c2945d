#include "member/common/base/errors.h"
#include "member/store/request_cost.h"
#include "member/store/validate.h"
#include "tests/member/store/store_fixture.h"

namespace quorate::store {
namespace {

namespace pb = etcdserverpb;

class KvTest : public StoreFixture {
 protected:
  void Put(const std::string& key, const std::string& value) {
    ASSERT_OK(Apply(fmt::format("put {{ key: '{}' value: '{}' }}", key, value)));
  }

  // The keys and values of a Range over everything, with `options`.
  std::string List(const std::string& options = "") {
    const auto response = Range(FromText<pb::RangeRequest>("key: 'a' range_end: '\\0' " + options));
    if (!response.ok()) return std::string(response.status().message());
    std::string text;
    for (const auto& kv : response->kvs()) text += fmt::format("{}={} ", kv.key(), kv.value());
    return text + fmt::format("count={}{}", response->count(), response->more() ? " more" : "");
  }

  bool Holds(const std::string& compare) {
    return Apply(fmt::format("txn {{ compare {{ {} }} }}", compare))->txn().succeeded();
  }
};

TEST_F(KvTest, APutCountsVersionsUntilADelete) {
  Put("a", "1");
  Put("a", "2");
  EXPECT_EQ(Apply("delete_range { key: 'a' prev_kv: true }")->delete_range().ShortDebugString(),
            R"(header { revision: 4 } deleted: 1 prev_kvs { key: "a" create_revision: 2 )"
            R"(mod_revision: 3 version: 2 value: "2" })");
  EXPECT_EQ(Apply("delete_range { key: 'a' }")->revision(), 4);
  EXPECT_FALSE(Apply("put { key: 'a' value: '3' prev_kv: true }")->put().has_prev_kv());
  EXPECT_EQ(Apply("put { key: 'a' ignore_value: true prev_kv: true }")->put().ShortDebugString(),
            R"(header { revision: 6 } prev_kv { key: "a" create_revision: 5 mod_revision: 5 )"
            R"(version: 1 value: "3" })");
  EXPECT_EQ(List(), "a=3 count=1");
}

TEST_F(KvTest, CountIgnoresLimitAndFiltersAndSortingComesBeforeTheLimit) {
  Put("c", "1");
  Put("a", "3");
  Put("b", "2");
  EXPECT_EQ(List("limit: 2"), "a=3 b=2 count=3 more");
  EXPECT_EQ(List("limit: 3"), "a=3 b=2 c=1 count=3");
  EXPECT_EQ(List("limit: 1 count_only: true"), "count=3");
  EXPECT_EQ(List("limit: 1 sort_order: DESCEND"), "c=1 count=3 more");
  EXPECT_EQ(List("limit: 2 sort_target: VALUE keys_only: true"), "c= b= count=3 more");
  EXPECT_EQ(List("sort_target: CREATE sort_order: DESCEND"), "b=2 a=3 c=1 count=3");
  EXPECT_EQ(List("limit: 1 max_mod_revision: 2"), "c=1 count=3");
  EXPECT_EQ(List("min_create_revision: 3 max_create_revision: 3"), "a=3 count=3");
}

TEST_F(KvTest, CompactionRefusesOnlyEarlierRevisions) {
  EXPECT_OK(Apply("compact { revision: 0 }"));
  EXPECT_EQ(Apply("compact { revision: 0 }").status(), errors::Compacted());
  Put("a", "1");
  Put("b", "1");
  Put("a", "2");
  EXPECT_EQ(Apply("compact { revision: 5 }").status(), errors::FutureRevision());
  EXPECT_OK(Apply("compact { revision: 3 }"));
  Reopen();
  EXPECT_EQ(List("revision: 2"), errors::Compacted.text);
  EXPECT_EQ(List("revision: 3"), "a=1 b=1 count=2");
  EXPECT_EQ(List("revision: -7"), "a=2 b=1 count=2");
  EXPECT_EQ(List("revision: 5"), errors::FutureRevision.text);
}

TEST_F(KvTest, AMissingKeyComparesAsZeroButHasNoValue) {
  Put("a", "1");
  Put("b", "2");
  EXPECT_TRUE(Holds("key: 'x' target: MOD mod_revision: 0"));
  EXPECT_FALSE(Holds("key: 'x' target: VALUE result: NOT_EQUAL value: 'v'"));
  EXPECT_TRUE(Holds("key: 'a' range_end: 'c' target: CREATE result: GREATER create_revision: 1"));
  EXPECT_FALSE(Holds("key: 'a' range_end: 'c' target: VALUE result: LESS value: '2'"));
  EXPECT_TRUE(Holds("key: 'a' target: VERSION result: GREATER mod_revision: 9"));
  ASSERT_OK(Apply("delete_range { key: 'a' }"));
  EXPECT_TRUE(Holds("key: 'a' target: VERSION version: 0"));
}

TEST_F(KvTest, OpsSeeEarlierOpsButComparesSeeTheStateBefore) {
  const auto result = Apply(R"(txn {
    success { request_range { key: 'a' count_only: true } }
    success { request_put { key: 'a' } }
    success { request_range { key: 'a' count_only: true } }
    success { request_txn { compare { key: 'a' version: 0 } success { request_put { key: 'b' } } } }
  })");
  EXPECT_EQ(result->txn().ShortDebugString(),
            "header { revision: 2 } succeeded: true "
            "responses { response_range { header { revision: 1 } } } "
            "responses { response_put { header { revision: 2 } } } "
            "responses { response_range { header { revision: 2 } count: 1 } } "
            "responses { response_txn { header { } succeeded: true "
            "responses { response_put { header { revision: 2 } } } } }");
}

TEST_F(KvTest, ATxnThatFailsChangesNothing) {
  const auto with = [&](const char* op) {
    return Apply(fmt::format("txn {{ success {{ request_put {{ key: 'a' }} }} success {{ {} }} }}",
                             op))
        .status();
  };
  EXPECT_EQ(with("request_put { key: 'b' ignore_value: true }"), errors::KeyNotFound());
  EXPECT_EQ(with("request_txn { success { request_put { key: 'b' lease: 1 } } }"),
            errors::LeaseNotFound());
  EXPECT_EQ(with("request_range { key: 'a' revision: 2 }"), errors::FutureRevision());
  EXPECT_EQ(List(), "count=0");
  EXPECT_EQ(store_->history().revision(), 1);
}

TEST_F(KvTest, AResponseThatIsTooLargeIsNotBuiltAndTheWritesTakeEffect) {
  api::Command command;
  command.mutable_put()->set_key("a");
  command.mutable_put()->set_value(std::string(20 << 20, 'x'));
  ASSERT_OK(Apply(command));
  command.mutable_txn()->add_success()->mutable_request_put()->set_key("b");
  for (int i = 0; i < 127; ++i)
    command.mutable_txn()->add_success()->mutable_request_range()->set_key("a");
  EXPECT_THAT(Apply(command), Fails(absl::StatusCode::kResourceExhausted, "took effect"));
  EXPECT_EQ(List("keys_only: true"), "a= b= count=2");
}

TEST_F(KvTest, TheDeepestRequestThatParsesAlsoApplies) {
  api::Command command;
  pb::TxnRequest* txn = command.mutable_txn();
  for (int depth = 0; depth < 50; ++depth) txn = txn->add_success()->mutable_request_txn();
  ASSERT_TRUE(pb::TxnRequest().ParseFromString(command.txn().SerializeAsString()));
  EXPECT_OK(Apply(command));
}

TEST(Validate, FindsWritesThatOverlapWithinABranch) {
  const auto check = [](const std::string& text) {
    return Validate(FromText<pb::TxnRequest>(text), 3);
  };
  const std::string put = "success { request_put { key: 'b' } } ";
  const std::string erase = "success { request_delete_range { key: 'a' range_end: 'c' } } ";
  const std::string either = put + "failure { request_put { key: 'b' } } ";
  const auto nested = [](const std::string& ops) {
    return "success { request_txn {" + ops + "} } ";
  };
  EXPECT_EQ(check(put + put), errors::DuplicateKey());
  EXPECT_EQ(check(put + erase), errors::DuplicateKey());
  EXPECT_EQ(check(nested(put) + erase), errors::DuplicateKey());
  EXPECT_EQ(check(nested(erase) + put), errors::DuplicateKey());
  EXPECT_OK(check(erase + erase));
  EXPECT_OK(check(nested(either)));
  EXPECT_OK(check(put + "success { request_delete_range { key: 'a' range_end: '\\0' } }"));
  EXPECT_EQ(check(erase + nested(erase + erase)), errors::TooManyOps());
  EXPECT_EQ(check("failure { }"), errors::KeyNotFound());
  EXPECT_EQ(check("compare { }"), errors::EmptyKey());
}

TEST_F(KvTest, CompactionFreesAllButTheLiveKeys) {
  for (int step = 0; step < 600; ++step) Put(fmt::format("{:03}", step % 300), "v");
  ASSERT_OK(Apply("delete_range { key: '0' range_end: '\\0' }"));
  ASSERT_OK(
      Apply(fmt::format("compact {{ revision: {} }}", Apply("put { key: 'x' }")->revision())));
  while (store_->history().sweeping()) ASSERT_OK(store_->Commit());
  ASSERT_OK(engine_->Flush());
  EXPECT_EQ(durable_.size(), 2) << "the live key, and the store's progress";
  EXPECT_TRUE(store_->history().index().Find("100").changes.empty());
}

TEST_F(KvTest, TheDeletedKeysOfALockAddLittleToItsCost) {
  for (int step = 0; step < 320; ++step) Put(fmt::format("lock/{}", step), "");
  const auto lock = FromText<etcdserverpb::TxnRequest>(
      "success { request_range { key: 'lock/' range_end: 'lock0' } }");
  EXPECT_EQ(MeasureReadOnly(store_->history(), lock)->keys, 320);
  ASSERT_OK(Apply("delete_range { key: 'lock/' range_end: 'lock0' }"));
  EXPECT_EQ(MeasureReadOnly(store_->history(), lock)->keys, 10);
}

TEST_F(KvTest, WhatIsCompactedTakesNoQuotaAfterARestartInTheMiddleOfTheSweep) {
  for (int step = 0; step < 2000; ++step) Put("key", "v");
  ASSERT_OK(store_->Commit());
  ASSERT_OK(Apply("compact { revision: 2001 }"));
  Reopen();
  ASSERT_TRUE(store_->sweeping());
  EXPECT_LT(store_->bytes(), 100);
}

}  // namespace
}  // namespace quorate::store

// Requests that are small to send, and would be expensive if their checks were naive.
#include <random>

#include "member/common/base/errors.h"
#include "member/store/request_cost.h"
#include "member/store/validate.h"
#include "tests/member/store/store_fixture.h"

namespace quorate::store {
namespace {

using CostlyTest = StoreFixture;

TEST(KeySetOfMany, AgreesWithAskingForEachKey) {
  std::mt19937 random(1);
  const auto any_key = [&] { return std::string(1 + random() % 2, 'a' + random() % 8); };
  int all_covered = 0;
  int none_covered = 0;
  for (int round = 0; round < 3000; ++round) {
    KeySet set;
    KeySet other;
    std::vector<std::pair<std::string, std::string>> ranges;
    for (int i = random() % 7; i > 0; --i) {
      const std::string ends[] = {"", any_key(), any_key(), any_key(), std::string(1, '\0')};
      const auto& [key, end] = ranges.emplace_back(any_key(), ends[random() % 5]);
      (random() % 2 == 0 ? set : other).Add(KeyRange(key, end));
    }
    set.Add(std::move(other));
    absl::btree_set<std::string> keys;
    for (int i = random() % 6; i > 0; --i) keys.insert(any_key());
    const auto covered = [&](const std::string& key) {
      return std::ranges::any_of(ranges, [&](const auto& range) {
        return KeyRange(range.first, range.second).Contains(key);
      });
    };
    ASSERT_EQ(set.CoversAll(keys), std::ranges::all_of(keys, covered)) << round;
    ASSERT_EQ(set.CoversAny({keys.begin(), keys.end()}), std::ranges::any_of(keys, covered));
    all_covered += keys.size() > 1 && set.CoversAll(keys) ? 1 : 0;
    none_covered += keys.size() > 1 && std::ranges::none_of(keys, covered) ? 1 : 0;
  }
  EXPECT_GT(all_covered, 50);
  EXPECT_GT(none_covered, 50);
}

TEST_F(CostlyTest, EachLeaseOfATxnIsAuthorizedByAllItsKeys) {
  for (const char* command : {
           "user_add { name: 'root' }",
           "user_grant_role { user: 'root' role: 'root' }",
           "user_add { name: 'u' }",
           "role_add { name: 'r' }",
           "user_grant_role { user: 'u' role: 'r' }",
           "role_grant_permission { name: 'r' perm { permType: WRITE key: 'a' range_end: 'b' } }",
           "auth_enable { }",
           "lease_grant { ID: 1 TTL: 60 }",
           "lease_grant { ID: 2 TTL: 60 }",
           "put { key: 'a' lease: 2 }",
           "put { key: 'b' lease: 2 }",
       }) {
    ASSERT_OK(Apply(command)) << command;
  }
  auto command = FromText<api::Command>("caller { certificate_name: 'u' }");
  const auto add_put = [&](const std::string& key, int64_t lease) {
    auto& put = *command.mutable_txn()->add_success()->mutable_request_put();
    put.set_key(key);
    put.set_lease(lease);
  };
  for (int i = 0; i < 10'000; ++i) add_put(fmt::format("a{}", i), 1);
  ASSERT_OK(Apply(command));
  EXPECT_OK(store_->Authorize(command));
  add_put("az", 2);
  EXPECT_EQ(store_->Authorize(command), errors::PermissionDenied());
  ASSERT_OK(Apply("role_grant_permission { name: 'r' perm { permType: WRITE key: 'b' } }"));
  EXPECT_OK(store_->Authorize(command));
  ASSERT_OK(Apply("put { key: 'c' lease: 1 }"));
  EXPECT_EQ(store_->Authorize(command), errors::PermissionDenied());
  ASSERT_OK(Apply("user_grant_role { user: 'u' role: 'root' }"));
  EXPECT_OK(store_->Authorize(command));
  ASSERT_OK(Apply("user_revoke_role { name: 'u' role: 'root' }"));
  EXPECT_EQ(store_->Authorize(command), errors::PermissionDenied());
}

TEST_F(CostlyTest, ADuplicateIsFoundAmongManyPutsAndDeletes) {
  etcdserverpb::TxnRequest txn;
  etcdserverpb::TxnRequest& nested = *txn.add_success()->mutable_request_txn();
  for (int i = 0; i < 30'000; ++i) {
    txn.add_success()->mutable_request_delete_range()->set_key(fmt::format("{}d", i));
    nested.add_failure()->mutable_request_put()->set_key(fmt::format("{}p", i));
  }
  EXPECT_OK(Validate(txn, 100'000));
  nested.add_success()->mutable_request_put()->set_key("7p");
  EXPECT_OK(Validate(txn, 100'000));
  nested.add_success()->mutable_request_put()->set_key("7d");
  EXPECT_EQ(Validate(txn, 100'000), errors::DuplicateKey());
}

TEST_F(CostlyTest, WhatATxnReadsOfItsOwnPutsIsMeasured) {
  const auto measure = [&](int puts, size_t bytes, int ranges) {
    api::Command command;
    for (int i = 0; i < puts; ++i) {
      auto& put = *command.mutable_txn()->add_success()->mutable_request_put();
      put.set_key(fmt::format("k{}", i));
      put.mutable_value()->resize(bytes);
    }
    for (int i = 0; i < ranges; ++i) {
      *command.mutable_txn()->add_success() =
          FromText<etcdserverpb::RequestOp>("request_range { key: 'k' range_end: 'l' }");
    }
    return Measure(store_->history(), command).status();
  };
  const auto too_large = Fails(absl::StatusCode::kInvalidArgument, "request is too large");
  EXPECT_OK(measure(1, 1 << 20, 63));
  EXPECT_THAT(measure(1, 1 << 20, 65), too_large);
  EXPECT_OK(measure(500, 1, 100));
  EXPECT_THAT(measure(500, 1, 101), too_large);
}

}  // namespace
}  // namespace quorate::store

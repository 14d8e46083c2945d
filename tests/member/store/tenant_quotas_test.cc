#include <gtest/gtest.h>

#include "tests/fakes/machines/seeded_random.h"
#include "tests/member/store/store_fixture.h"
#include "tests/support/seeds.h"

namespace quorate::store {
namespace {

using testing::HasSubstr;

class TenantQuotasTest : public StoreFixture {
 protected:
  void SetUp() override { ASSERT_OK(Apply("raise_format: 2")); }

  absl::Status Set(std::string_view prefix, uint64_t bytes) {
    return Apply(fmt::format("set_tenant_quota {{ prefix: '{}' limit: {} }}", prefix, bytes))
        .status();
  }

  static std::string PutText(std::string_view key, size_t bytes) {
    return fmt::format("{{ key: '{}' value: '{}' }}", key, std::string(bytes, 'x'));
  }
};

TEST_F(TenantQuotasTest, EachPrefixOfAKeyCounts) {
  ASSERT_OK(Set("a/", 10'000));
  ASSERT_OK(Set("a/b/", 3000));
  EXPECT_THAT(Apply("put " + PutText("a/b/c", 4000)).status().ToString(), HasSubstr(R"("a/b/")"));
  EXPECT_OK(Apply("put " + PutText("a/c", 8000)));
  EXPECT_THAT(Apply("put " + PutText("a/b/c", 2000)).status().ToString(), HasSubstr(R"("a/")"));
  EXPECT_OK(Apply("put " + PutText("a", 20'000)));
}

TEST_F(TenantQuotasTest, ThePutsOfTheBranchThatRunsAreAddedUp) {
  ASSERT_OK(Set("a", 5000));
  const std::string two = fmt::format(
      "{{ request_txn {{ success {{ request_put {} }} success {{ request_put {} }} }} }}",
      PutText("a1", 3000), PutText("a2", 3000));
  EXPECT_OK(Apply("txn { failure " + two + " }"));
  EXPECT_TRUE(absl::IsResourceExhausted(Apply("txn { success " + two + " }").status()));
  EXPECT_EQ(store_->history().revision(), 1);
  EXPECT_OK(Apply("put " + PutText("a1", 3000)));
  EXPECT_FALSE(Apply("put { key: 'a1' ignore_value: true }").ok());
}

TEST_F(TenantQuotasTest, NoDeleteMakesAPrefixGrow) {
  ASSERT_OK(Set("a", 50'000));
  for (int i = 0; Apply("put " + PutText(fmt::format("a{:01000}", i), 0)).ok();) ++i;
  const uint64_t full = store_->history().meters().BytesOf("a");
  ASSERT_OK(Apply("delete_range { key: 'a' range_end: 'b' }"));
  EXPECT_LE(store_->history().meters().BytesOf("a"), full);
  EXPECT_LE(store_->history().bytes(), 50'000);
}

// One member sweeps at once and restarts often. The other never sweeps.
TEST_F(TenantQuotasTest, MembersDecideAlikeHoweverFarTheirSweepsHaveCome) {
  for (uint64_t seed = 1; seed <= FromEnvironment("QUORATE_SEEDS", 3); ++seed) {
    SCOPED_TRACE(seed);
    machines::SeededRandom dice(seed);
    engine::MemoryContent contents[2];
    const auto eager_engine = engine::MakeMemoryEngine(contents[0]);
    const auto lazy_engine = engine::MakeMemoryEngine(contents[1]);
    auto eager = Store::Open(*eager_engine).value();
    const auto lazy = Store::Open(*lazy_engine).value();
    const auto key = [&](int length) {
      std::string text;
      for (; length > 0; --length) text += static_cast<char>('a' + dice.Below(4));
      return text;
    };
    int refused = 0;
    for (uint64_t index = 1; index < 3000; ++index) {
      const uint64_t kind = dice.Below(100);
      std::string text = "put " + PutText(key(5), dice.Below(300));
      if (kind < 10) text = fmt::format("delete_range {{ key: '{}' }}", key(5));
      if (kind < 2)
        text = fmt::format("set_tenant_quota {{ prefix: '{}' limit: {} }}", key(1 + kind),
                           4000 * dice.Below(9));
      if (kind > 97) text = fmt::format("compact {{ revision: {} }}", lazy->history().revision());
      api::Entry entry;
      entry.set_index(index);
      entry.set_command(
          FromText<api::Command>(index == 1 ? "raise_format: 2" : text).SerializeAsString());
      const auto apply = [&](Store& store) {
        return store.Apply(entry, [](const auto&) { return true; }).value().value().result.status();
      };
      const absl::Status outcome = apply(*eager);
      ASSERT_EQ(apply(*lazy), outcome) << text;
      refused += absl::IsResourceExhausted(outcome);
      ASSERT_OK(lazy->Commit(/*sweep_history=*/false));
      do {
        ASSERT_OK(eager->Commit());
      } while (eager->sweeping());
      if (index % 500 != 0) continue;
      const std::string counted = eager->tenant_quotas().List().DebugString();
      eager = Store::Open(*eager_engine).value();
      ASSERT_EQ(eager->tenant_quotas().List().DebugString(), counted);
    }
    EXPECT_GT(refused, 0);
  }
}

}  // namespace
}  // namespace quorate::store

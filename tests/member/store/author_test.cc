#include <gtest/gtest.h>

#include "member/store/hash.h"
#include "tests/member/store/store_fixture.h"

namespace quorate::store {
namespace {

class AuthorTest : public StoreFixture {
 protected:
  std::string Stored(Revision revision) {
    std::string stored;
    EXPECT_OK(store_->Commit());
    EXPECT_OK(engine_->Get(HistoryKey({revision}), stored));
    return stored;
  }
};

TEST_F(AuthorTest, NoneIsStoredWhileAnOlderVersionMayReadIt) {
  ASSERT_OK(Apply("put { key: 'a' }"));
  ASSERT_OK(Apply("raise_format: 2"));
  now_ms_ = 77;
  ASSERT_OK(Apply("caller { certificate_name: 'alice' } put { key: 'a' }"));
  EXPECT_FALSE(StoredRecord(Stored(2)).ParseAuthor());
  EXPECT_EQ(StoredRecord(Stored(3)).ParseAuthor()->ShortDebugString(),
            R"(time_ms: 77 user: "alice")");
}

TEST_F(AuthorTest, ClientsAndHashesSeeTheSameWithAndWithout) {
  const auto seen = [&] {
    EXPECT_OK(Apply("put { key: 'a' value: '1' }"));
    const std::string previous = Apply("put { key: 'a' prev_kv: true }")->put().SerializeAsString();
    Reopen();
    return std::tuple(previous,
                      Range(FromText<etcdserverpb::RangeRequest>("key: 'a'"))->SerializeAsString(),
                      store_->history().digest(), HistoryHash(*store_, 3).Compute(false).value());
  };
  const auto without = seen();
  engine::MemoryContent other;
  store_.reset();
  engine_ = engine::MakeMemoryEngine(other);
  store_ = Store::Open(*engine_).value();
  ASSERT_OK(Apply("raise_format: 2"));
  EXPECT_EQ(seen(), without);
  store_.reset();
  engine_.reset();
}

TEST_F(AuthorTest, TheQuotaCountsAtLeastWhatIsStoredHoweverLongTheName) {
  ASSERT_OK(Apply("raise_format: 2"));
  now_ms_ = 1'800'000'000'000;
  for (size_t length = 1; length < 200; ++length) {
    ASSERT_OK(Apply(fmt::format("caller {{ certificate_name: '{}' }} put {{ key: 'a' }}",
                                std::string(length, 'n'))));
    const KeyChange change = store_->history().index().Find("a").changes.back();
    EXPECT_LE(Stored(change.revision).size(),
              change.bytes + kAuthorBytesByClass[change.author_class]);
  }
  const uint64_t bytes = store_->bytes();
  Reopen();
  EXPECT_EQ(store_->bytes(), bytes);
}

}  // namespace
}  // namespace quorate::store

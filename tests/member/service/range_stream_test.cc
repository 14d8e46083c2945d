#include "member/service/range_stream.h"

#include "member/common/base/errors.h"
#include "member/requests/kv.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/member/service/three_members.h"
#include "tests/support/matchers.h"
#include "tests/support/seeds.h"

namespace quorate::service {
namespace {

// A client that takes one chunk at a time.
class SlowReader final : private rpc::Stream {
 public:
  SlowReader(ThreeMembers& members, uint64_t id, const std::string& request)
      : world_(members.world()),
        handler_(OpenRangeStream(members.host(id), {},
                                 FromText<etcdserverpb::RangeRequest>(request), *this)
                     .value()) {}

  // Returns whether the stream has more.
  bool Read() {
    handler_->OnWritable();
    EXPECT_TRUE(world_.RunUntil([&] { return unread_ || outcome_; }, std::chrono::minutes(1)));
    return std::exchange(unread_, false) && !outcome_;
  }

  const std::vector<etcdserverpb::RangeResponse>& chunks() const { return chunks_; }
  const absl::Status& outcome() const { return outcome_.value(); }

 private:
  void Send(const google::protobuf::Message& /*response*/) override { ADD_FAILURE(); }
  void SendEncoded(std::initializer_list<std::string_view> parts) override {
    EXPECT_FALSE(std::exchange(unread_, true));
    etcdserverpb::RangeStreamResponse response;
    EXPECT_TRUE(response.ParseFromString(Joined(Pieces(parts.begin(), parts.end()))));
    chunks_.push_back(response.range_response());
  }
  void SendPiece(std::string_view /*piece*/, size_t /*offset*/, size_t /*size*/) override {
    ADD_FAILURE();
  }
  bool congested() const override { return unread_; }
  void HoldInput(bool /*hold*/) override {}
  void Finish(const absl::Status& status) override { outcome_ = status; }

  machines::World& world_;
  std::vector<etcdserverpb::RangeResponse> chunks_;
  bool unread_ = false;
  std::optional<absl::Status> outcome_;
  const std::unique_ptr<rpc::StreamHandler> handler_;
};

class RangeStreamTest : public testing::Test {
 protected:
  static constexpr char kAll[] = "key: 'k' range_end: 'l' ";
  static constexpr size_t kLargestValue = 150'000;

  int64_t Put(int key, size_t bytes) {
    const std::string request = fmt::format("key: 'k{}' value: '{:v<{}}'", key, "", bytes);
    return members_.Ask(1, requests::Put, request).value().header().revision();
  }

  void FillSeveralChunks() {
    for (int key = 0; key < 8; ++key) Put(key, kLargestValue);
  }

  ThreeMembers members_;
};

TEST_F(RangeStreamTest, TheChunksMergeIntoTheRangeAtTheStartWhateverIsWrittenMeanwhile) {
  machines::SeededRandom rng(FromEnvironment("QUORATE_SEED", 1));
  const auto write = [&] {
    const int key = rng.Below(30);
    if (rng.Chance(0.2)) {
      EXPECT_TRUE(members_.Ask(1, requests::DeleteRange, fmt::format("key: 'k{}'", key)).ok());
    } else {
      Put(key, rng.Below(kLargestValue));
    }
  };
  for (int i = 0; i < 40; ++i) write();

  int cut_by_limit = 0;
  for (int round = 0; round < 60; ++round) {
    const int revision = rng.Chance(0.7) ? -rng.Below(2) : 1 + rng.Below(30);
    const char* const ends[] = {"", "k", "k5", "l", "l", "\\0"};
    const std::string request = fmt::format(
        "key: 'k{}' range_end: '{}' limit: {} revision: {} keys_only: {} count_only: {}",
        rng.Below(3), rng.Pick(ends), rng.Chance(0.5) ? -rng.Below(2) : rng.Below(20), revision,
        rng.Chance(0.1), rng.Chance(0.1));
    SCOPED_TRACE(request);
    const etcdserverpb::RangeResponse expected = members_.Ask(2, requests::Range, request).value();

    SlowReader reader(members_, 2, request);
    while (reader.Read()) write();
    ASSERT_TRUE(reader.outcome().ok()) << reader.outcome();

    etcdserverpb::RangeResponse merged;
    for (const etcdserverpb::RangeResponse& chunk : reader.chunks()) {
      EXPECT_FALSE(merged.has_header() || merged.more() || merged.count() != 0);
      EXPECT_LT(chunk.ByteSizeLong(), (256 << 10) + kLargestValue + 100);
      merged.MergeFrom(chunk);
    }
    EXPECT_EQ(merged.header().member_id(), 2);
    EXPECT_EQ(merged.header().revision(), expected.header().revision());
    *merged.mutable_header() = expected.header();
    ASSERT_TRUE(merged.SerializeAsString() == expected.SerializeAsString());
    if (merged.more() && reader.chunks().size() > 1) ++cut_by_limit;
  }
  EXPECT_GT(cut_by_limit, 0);
}

TEST_F(RangeStreamTest, AStreamWhoseRevisionIsCompactedFailsWithoutALastChunk) {
  FillSeveralChunks();
  SlowReader reader(members_, 1, kAll);
  ASSERT_TRUE(reader.Read());
  ASSERT_TRUE(members_.Ask(1, requests::Compact, fmt::format("revision: {}", Put(7, 1))).ok());
  while (reader.Read()) continue;
  EXPECT_EQ(reader.outcome(), errors::Compacted());
  EXPECT_FALSE(reader.chunks().back().has_header());
}

TEST_F(RangeStreamTest, OnlyTheFirstChunkNeedsAQuorum) {
  FillSeveralChunks();
  SlowReader begun(members_, 3, kAll);
  ASSERT_TRUE(begun.Read());
  members_.world().Isolate(MemberId{3});
  Put(8, 1);
  while (begun.Read()) continue;
  EXPECT_EQ(begun.chunks().back().count(), 8);

  SlowReader late(members_, 3, kAll);
  EXPECT_FALSE(late.Read());
  EXPECT_EQ(late.outcome(), errors::TimedOut());
  EXPECT_TRUE(late.chunks().empty());
}

TEST_F(RangeStreamTest, SortingAndFiltersAreRefused) {
  for (const auto& [option, cause] : {std::pair{"sort_order: DESCEND", "custom sort orders"},
                                      {"sort_target: MOD", "custom sort orders"},
                                      {"min_mod_revision: 1", "revision filters"},
                                      {"max_create_revision: 1", "revision filters"}}) {
    SlowReader reader(members_, 1, kAll + std::string(option));
    EXPECT_THAT(reader.outcome(), Fails(absl::StatusCode::kUnimplemented, cause));
  }
}

}  // namespace
}  // namespace quorate::service

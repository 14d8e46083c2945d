// Which tables are rewritten, and what that does to their size.
#include <gmock/gmock.h>
#include <rocksdb/db.h>

#include <map>
#include <random>

#include "member/engine/rewrite_plan.h"
#include "member/engine/rocks_engine.h"
#include "member/engine/rocks_reader.h"
#include "tests/support/eventually.h"
#include "tests/support/matchers.h"
#include "tests/support/noise.h"
#include "tests/support/temp_dir.h"

namespace quorate::engine {
namespace {

using testing::ElementsAre;

std::string NumberedKey(int number) { return fmt::format("h{:06}", number); }

class RewritePlanTest : public testing::Test {
 protected:
  // A record takes 100 bytes, so a write buffer holds 1,000 and a piece 2,000.
  RewritePlanner Planner(uint64_t oldest_view = RewritePlanner::kNoView) const {
    return {levels_, /*buffer_bytes=*/100'000, /*table_bytes=*/50'000, oldest_view};
  }

  TableInfo& AddValues(int level, std::string name, int first, uint64_t records = 1000) {
    return levels_[level].emplace_back(TableInfo{.name = std::move(name),
                                                 .first_key = NumberedKey(first),
                                                 .last_key = NumberedKey(first + 999),
                                                 .bytes = 100 * records,
                                                 .value_bytes = 90 * records,
                                                 .records = records,
                                                 .compressed = level == kLastLevel});
  }

  void AddDeletions(int level, std::string name, int first, uint64_t count) {
    TableInfo& table = AddValues(level, std::move(name), first, count);
    table.bytes = 10 * count;
    table.value_bytes = 0;
    table.deletions = count;
    table.oldest_write = table.newest_write = 7;
  }

  static std::vector<std::string> Inputs(const std::optional<Rewrite>& rewrite) {
    std::vector<std::string> names;
    if (!rewrite) return names;
    for (const TableInfo& table : rewrite->inputs) names.push_back(table.name);
    return names;
  }

  Levels levels_;
};

TEST_F(RewritePlanTest, NewHistoryIsCompressedStraightIntoTheLastLevelIfItShrinks) {
  AddValues(kLastLevel, "old", 0);
  AddValues(0, "a", 1000, 500);
  EXPECT_FALSE(Planner().Required({}));
  AddValues(0, "b", 2000, 500);
  const std::optional<Rewrite> merge = Planner().Required({});
  ASSERT_THAT(Inputs(merge), ElementsAre("a", "b"));
  EXPECT_EQ(merge->output_level, kLastLevel);
  EXPECT_TRUE(merge->compress);

  for (TableInfo& table : levels_[0]) table.compressed_bytes = table.bytes - 1000;
  EXPECT_FALSE(Planner().Required({})->compress);
}

TEST_F(RewritePlanTest, DeletionsOfOldHistoryWaitAboveIt) {
  AddValues(kLastLevel, "a", 0);
  AddValues(kLastLevel, "b", 1000);
  AddValues(0, "flushed", 2000, 2000).first_key = NumberedKey(5);
  const std::optional<Rewrite> merge = Planner().Required({});
  ASSERT_THAT(Inputs(merge), ElementsAre("flushed"));
  EXPECT_EQ(merge->output_level, kWaitingLevel);
  EXPECT_THAT(merge->cuts, ElementsAre(NumberedKey(999) + '\0', NumberedKey(1999) + '\0', "i"));

  levels_[0].clear();
  AddDeletions(kWaitingLevel, "few", 0, 100);
  AddValues(kWaitingLevel, "new", 2000);
  EXPECT_THAT(Inputs(Planner().Required({})), ElementsAre("new"));
  levels_[kWaitingLevel].pop_back();
  EXPECT_FALSE(Planner().Required({}));
  EXPECT_FALSE(Planner().Upkeep());
  EXPECT_THAT(Inputs(Planner().Reclaiming({.last_write = 7})), ElementsAre("few", "a"));
  EXPECT_FALSE(Planner().Reclaiming({.last_write = 6}));
}

TEST_F(RewritePlanTest, TheDeadestTableGoesFirstOnceNoViewNeedsIt) {
  AddValues(kLastLevel, "a", 0);
  AddValues(kLastLevel, "b", 1000);
  AddDeletions(kWaitingLevel, "few", 0, 100);
  AddDeletions(kWaitingLevel, "most", 1000, 900);
  EXPECT_THAT(Inputs(Planner().Reclaiming({.last_write = 7})), ElementsAre("most", "b"));
  EXPECT_THAT(Inputs(Planner(/*oldest_view=*/7).Upkeep()), ElementsAre("most", "b"));
  EXPECT_FALSE(Planner(/*oldest_view=*/6).Upkeep());
}

TEST_F(RewritePlanTest, ARunOfSmallTablesIsJoined) {
  AddValues(kLastLevel, "large", 0);
  for (int i = 1; i <= 3; ++i) AddValues(kLastLevel, std::to_string(i), i * 1000, 10);
  EXPECT_FALSE(Planner().Upkeep());
  AddValues(kLastLevel, "4", 4000, 10);
  EXPECT_THAT(Inputs(Planner().Upkeep()), ElementsAre("1", "2", "3", "4"));
}

class RewriteTest : public testing::Test {
 protected:
  using Content = std::map<std::string, std::string>;
  static constexpr int kRecords = 4000;
  static constexpr uint64_t kValueBytes = 1000;
  static constexpr uint64_t kBytes = kRecords * kValueBytes;

  // It shrinks to about a fifth.
  static std::string Value(int seed) {
    return Noise(kValueBytes / 5, seed) + std::string(kValueBytes / 5 * 4, 'v');
  }

  static Content ContentOf(const Reader& reader) {
    Content content;
    EXPECT_OK(reader.Scan("", [&](std::string_view key, std::string_view value) {
      return content.emplace(key, value).second;
    }));
    return content;
  }

  void Open(uint64_t buffer_bytes = 256 << 10) {
    engine_.reset();
    const RocksSpace space{.quota_bytes = 0, .memory = {.write_buffer_bytes = buffer_bytes}};
    engine_ = OpenRocksEngineWithin(space, folder_.path(), /*create=*/true).value();
  }

  // Like the store, it overwrites one record with each change.
  void Write(const std::string& key, std::optional<std::string> value) {
    ASSERT_TRUE(Eventually([&] { return engine_->CanWrite(); }));
    ASSERT_OK(engine_->Write({{key, value}, {"p", key}}));
    expected_["p"] = key;
    if (value) {
      expected_[key] = *value;
    } else {
      expected_.erase(key);
    }
  }

  void Fill() {
    Open();
    for (int i = 0; i < kRecords; ++i) Write(NumberedKey(i), Value(i));
  }

  void Delete(int first, int end, int step = 1) {
    for (int i = first; i < end; i += step) Write(NumberedKey(i), std::nullopt);
  }

  bool ShrinksTo(uint64_t bytes) const {
    return Eventually([&] { return engine_->SizeBytes() < bytes; });
  }

  TempDir folder_;
  std::unique_ptr<Engine> engine_;
  Content expected_;
};

TEST_F(RewriteTest, CompressedTablesAreReadScrubbedAndCountedInFull) {
  Fill();
  EXPECT_TRUE(Eventually([&] { return engine_->DiskBytes() < kBytes / 2; }));
  ASSERT_OK(engine_->Reclaim());
  EXPECT_LT(engine_->DiskBytes(), kBytes / 3);
  EXPECT_GT(engine_->SizeBytes(), kBytes);
  EXPECT_OK(engine_->Scrub([](uint64_t) { return absl::OkStatus(); }));
  engine_.reset();
  EXPECT_TRUE(ContentOf(*ReadRocksDatabase(folder_.path()).value()) == expected_);
}

TEST_F(RewriteTest, UncompressedTablesOfAnyLevelAreCompressedInTime) {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.compression = rocksdb::kNoCompression;
  rocksdb::DB* opened = nullptr;
  ASSERT_TRUE(rocksdb::DB::Open(options, folder_.path(), &opened).ok());
  std::unique_ptr<rocksdb::DB> db(opened);
  int first = 0;
  for (const int level : {6, 6, 5, 3}) {
    for (int i = first; i < first + kRecords / 4; ++i) {
      ASSERT_TRUE(db->Put({}, NumberedKey(i), expected_[NumberedKey(i)] = Value(i)).ok());
    }
    first += kRecords / 4;
    ASSERT_TRUE(db->Flush({}).ok());
    rocksdb::ColumnFamilyMetaData family;
    db->GetColumnFamilyMetaData(&family);
    rocksdb::CompactionOptions plain;
    plain.compression = rocksdb::kNoCompression;
    ASSERT_TRUE(db->CompactFiles(plain, {family.levels[0].files[0].name}, level).ok());
  }
  db.reset();

  Open();
  EXPECT_TRUE(Eventually([&] { return engine_->DiskBytes() < kBytes / 3; }));
  EXPECT_TRUE(ContentOf(*engine_) == expected_);
}

TEST_F(RewriteTest, ThinGarbageIsFreedOnRequestEvenAfterARestart) {
  Fill();
  Delete(0, kRecords, 4);
  Open();
  EXPECT_GT(engine_->SizeBytes(), kBytes * 9 / 10);
  engine_->ReclaimInBackground(kBytes * 8 / 10);
  EXPECT_TRUE(ShrinksTo(kBytes * 8 / 10 + 10'000));
  EXPECT_TRUE(ContentOf(*engine_) == expected_);
}

TEST_F(RewriteTest, WhatAViewHeldIsFreedWhenItEnds) {
  Fill();
  auto view = engine_->View();
  const Content before = expected_;
  Delete(0, kRecords);
  ASSERT_OK(engine_->Reclaim());
  EXPECT_TRUE(ContentOf(*view) == before);
  view.reset();
  EXPECT_TRUE(ShrinksTo(kBytes / 10));
}

TEST_F(RewriteTest, NoMixOfWritesViewsAndRewritesChangesTheContent) {
  Open(/*buffer_bytes=*/64 << 10);
  std::mt19937 random(1);
  std::shared_ptr<const Reader> view = engine_->View();
  Content viewed;
  for (int round = 0, next = 0; round < 12; ++round) {
    for (int i = 0; i < 300; ++i) {
      Write(NumberedKey(next), Value(next));
      ++next;
      Write(fmt::format("l{}", random() % 500), Value(next));
      if (round % 3 > 0) Write(NumberedKey(static_cast<int>(random() % next)), std::nullopt);
    }
    if (round % 4 == 1) engine_->ReclaimInBackground(0);
    if (round % 4 == 3) {
      ASSERT_OK(engine_->ReclaimGarbage());
    }
    ASSERT_TRUE(ContentOf(*view) == viewed) << round;
    view = engine_->View();
    viewed = expected_;
  }
  view.reset();
  ASSERT_OK(engine_->Reclaim());
  EXPECT_TRUE(ContentOf(*engine_) == expected_);
  EXPECT_LT(engine_->SizeBytes(), expected_.size() * (kValueBytes + 50));
}

}  // namespace
}  // namespace quorate::engine

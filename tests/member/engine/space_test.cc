// How much room RocksDB takes, and what it does when the disk does not keep up.
#include <gtest/gtest.h>
#include <rocksdb/env.h>

#include <filesystem>
#include <future>
#include <map>

#include "member/engine/rocks_engine.h"
#include "member/engine/takeover.h"
#include "tests/member/engine/open_folder.h"
#include "tests/support/eventually.h"
#include "tests/support/matchers.h"
#include "tests/support/noise.h"
#include "tests/support/temp_dir.h"

namespace quorate::engine {
namespace {

class RocksSpaceTest : public testing::Test {
 protected:
  static constexpr uint64_t kMebibyte = 1 << 20;

  uint64_t BytesOnDisk() const { return SizeOfWhatStays(folder_.path()); }

  void InstallMebibytes(int count, char filling) {
    const auto replacement = engine_->Replace().value();
    for (int i = 0; i < 4 * count; ++i) {
      ASSERT_OK(replacement->Add(fmt::format("{:04}", i), filling + Noise(kMebibyte / 4, i)));
    }
    ASSERT_OK(replacement->Install());
  }

  TempDir folder_;
  std::unique_ptr<Engine> engine_ =
      OpenRocksEngineWithin({.quota_bytes = 32 * kMebibyte}, folder_.path(), true).value();
};

TEST_F(RocksSpaceTest, AReplacementLeavesNothingOfWhatItReplaced) {
  for (const char filling : {'a', 'b', 'c'}) {
    InstallMebibytes(10, filling);
    EXPECT_LT(BytesOnDisk(), 11 * kMebibyte);
  }
  engine_->FreeReplaced();
  EXPECT_EQ(engine_->TransientBytes(), 0);
}

TEST_F(RocksSpaceTest, WhatIsReplacedCountsUntilItsLastViewHasEnded) {
  InstallMebibytes(10, 'a');
  auto view = engine_->View();
  InstallMebibytes(1, 'b');
  engine_->FreeReplaced();
  EXPECT_GT(engine_->TransientBytes(), 10 * kMebibyte);
  // It is long enough to take several iterators.
  int records = 0;
  ASSERT_OK(view->Scan("", [&](std::string_view key, std::string_view value) {
    EXPECT_EQ(key, fmt::format("{:04}", records++));
    return value.front() == 'a';
  }));
  EXPECT_EQ(records, 40);
  view.reset();
  engine_->FreeReplaced();
  EXPECT_EQ(engine_->TransientBytes(), 0);
}

TEST_F(RocksSpaceTest, WritesDoNotWaitForFlushesThatHang) {
  // Flushes have one thread, and this takes it.
  std::promise<void> release;
  static std::shared_future<void> released;
  released = release.get_future().share();
  rocksdb::Env::Default()->Schedule([](void*) { released.wait(); }, nullptr, rocksdb::Env::HIGH);

  EXPECT_TRUE(engine_->CanWrite());
  for (int i = 0; i < 12; ++i) {
    EXPECT_OK(engine_->Write({{std::to_string(i), std::string(kMebibyte, 'x')}}));
  }
  EXPECT_FALSE(engine_->CanWrite());
  EXPECT_GT(engine_->SizeBytes(), 12 * kMebibyte);
  std::string value;
  EXPECT_OK(engine_->View()->Get("0", value));

  release.set_value();
  EXPECT_TRUE(Eventually([&] { return engine_->CanWrite(); }));
}

// Folders as a crash at each step of a takeover leaves them.
TEST(Takeover, GoesOnFromWhereACrashLeftIt) {
  using Files = std::map<std::string, std::string>;
  for (const Files& files : {
           Files{{"a", "old"}, {"b", "old"}, {"installed/a", "new"}, {"installed/c", "new"}},
           Files{{"b", "old"}, {"installed/a", "new"}, {"installed/c", "new"}},
           Files{{"moving/a", "new"}, {"moving/c", "new"}},
           Files{{"a", "new"}, {"moving/c", "new"}},
           Files{{"a", "new"}, {"c", "new"}},
       }) {
    const TempDir folder;
    Disk& disk = SystemDisk();
    for (const auto& [name, content] : files) {
      const std::filesystem::path path = JoinPath(folder.path(), name);
      ASSERT_OK(disk.CreateDirectory(path.parent_path()));
      ASSERT_OK(disk.Open(path).value()->Write(0, content));
    }
    ASSERT_OK(ResumeTakeover(disk, folder.path()));
    EXPECT_EQ(disk.List(folder.path()).value(), (std::vector<std::string>{"a", "c"}));
    EXPECT_EQ(disk.Read(JoinPath(folder.path(), "a")).value(), "new");
  }
}

}  // namespace
}  // namespace quorate::engine

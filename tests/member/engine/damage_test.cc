// One changed byte in any of RocksDB's files. QUORATE_SEEDS is the number of changes to each.
#include <gtest/gtest.h>

#include <filesystem>
#include <map>

#include "member/common/base/disk.h"
#include "member/engine/rocks_engine.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/support/matchers.h"
#include "tests/support/seeds.h"
#include "tests/support/temp_dir.h"

namespace quorate::engine {
namespace {

class DamagedEngine : public testing::Test {
 protected:
  using Content = std::map<std::string, std::string>;

  // An installed table, and two flushed ones that replace and delete some of its records.
  void SetUp() override {
    const auto engine = OpenRocksEngine(sound_.path(), true).value();
    const auto replacement = engine->Replace().value();
    for (const char* key : {"a", "b", "c"}) ASSERT_OK(replacement->Add(key, "installed"));
    ASSERT_OK(replacement->Install());
    states_.push_back(ContentOf(*engine).value());
    for (const Batch& batch : {Batch{{"a", "new"}, {"d", "new"}}, Batch{{"b", std::nullopt}}}) {
      ASSERT_OK(engine->Write(batch));
      ASSERT_OK(engine->Flush());
      states_.push_back(ContentOf(*engine).value());
    }
  }

  static absl::StatusOr<Content> ContentOf(const Reader& reader) {
    Content content;
    QUORATE_RETURN_IF_ERROR(reader.Scan("", [&](std::string_view key, std::string_view value) {
      return content.emplace(key, value).second;
    }));
    for (const auto& [key, scanned] : content) {
      std::string value;
      QUORATE_RETURN_IF_ERROR(reader.Get(key, value));
      EXPECT_EQ(value, scanned);
    }
    return content;
  }

  absl::StatusOr<Content> OpenWith(const std::string& name, std::string_view bytes) const {
    const TempDir copy;
    std::filesystem::copy(sound_.path(), copy.path());
    QUORATE_ASSIGN_OR_RETURN(const auto file, SystemDisk().Open(copy.path() + "/" + name));
    QUORATE_RETURN_IF_ERROR(file->Write(0, bytes));
    QUORATE_ASSIGN_OR_RETURN(const auto engine, OpenRocksEngine(copy.path(), false));
    return ContentOf(*engine);
  }

  // Changes the bits of `mask` in one byte, which is counted from the end and wraps around.
  void Flip(const std::string& name, uint64_t from_end, int mask) {
    std::string bytes = SystemDisk().Read(sound_.path() + "/" + name).value();
    const size_t offset = bytes.size() - 1 - from_end % bytes.size();
    bytes[offset] = static_cast<char>(bytes[offset] ^ mask);
    SCOPED_TRACE(fmt::format("{} of {} bytes, byte {} ^ {:#x}", name, bytes.size(), offset, mask));
    const absl::StatusOr<Content> content = OpenWith(name, bytes);
    if (!content.ok()) {
      EXPECT_THAT(content, Fails(absl::StatusCode::kDataLoss, ""));
    } else if (name.starts_with("MANIFEST")) {
      // Damage at its end may look like a torn write. The log then repairs the state, or shows that
      // the state is too old.
      EXPECT_THAT(states_, testing::Contains(*content));
    } else {
      EXPECT_EQ(*content, states_.back());
    }
  }

  const TempDir sound_;
  std::vector<Content> states_ = {{}};
};

TEST_F(DamagedEngine, GivesItsContentOrReportsDataLoss) {
  machines::SeededRandom rng(1);
  const std::vector<std::string> names = SystemDisk().List(sound_.path()).value();
  for (const std::string& name : names) {
    if (name == "incoming" || name == "LOCK" || name.ends_with(".log")) continue;
    for (uint64_t i = 0; i < FromEnvironment("QUORATE_SEEDS", 20); ++i) {
      // A prime step visits every byte before it visits any byte twice.
      Flip(name, i * 7919, 1 + rng.Below(255));
      // No checksum covers a table's last 53 bytes.
      if (name.ends_with(".sst")) Flip(name, i % 53, 1 << rng.Below(8));
    }
  }
}

TEST(TruncatedTable, IsDataLossForAScanAndForARewrite) {
  for (const bool rewrite : {false, true}) {
    const TempDir folder;
    const auto engine = OpenRocksEngine(folder.path(), true).value();
    const auto replacement = engine->Replace().value();
    machines::SeededRandom rng(1);
    for (int i = 0; i < 50'000; ++i) {
      ASSERT_OK(replacement->Add(fmt::format("h{:06}", i), fmt::format("{:x}", rng.Next())));
    }
    ASSERT_OK(replacement->Install());
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      if (file.path().extension() == ".sst") resize_file(file, file.file_size() / 2 + 1);
    }
    EXPECT_THAT(rewrite ? engine->Reclaim() : engine->Scan("", [](auto, auto) { return true; }),
                Fails(absl::StatusCode::kDataLoss, ".sst"));
  }
}

}  // namespace
}  // namespace quorate::engine

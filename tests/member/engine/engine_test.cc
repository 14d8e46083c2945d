#include <gtest/gtest.h>

#include <filesystem>

#include "member/common/base/disk.h"
#include "member/engine/memory_engine.h"
#include "member/engine/rocks_engine.h"
#include "tests/member/engine/open_folder.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::engine {
namespace {

std::string Dump(const Reader& reader, std::string_view start = "") {
  std::string text;
  EXPECT_OK(reader.Scan(start, [&](std::string_view key, std::string_view value) {
    text += fmt::format("{}={} ", key, value);
    return true;
  }));
  return text;
}

// The simulation's engine must behave as RocksDB does, so both take the same tests.
class EngineTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    engine_ = GetParam() == "memory" ? MakeMemoryEngine(durable_)
                                     : OpenRocksEngine(folder_.path(), true).value();
    ASSERT_OK(engine_->Write({{"a", "1"}, {"b", "2"}, {"w", "3"}}));
  }

  // What a crash would leave now.
  std::string AfterCrash() {
    if (GetParam() == "memory") return Dump(*MakeMemoryEngine(durable_));
    const TempDir copy;
    CopyWhatStays(folder_.path(), copy.path());
    return Dump(*OpenRocksEngine(copy.path(), false).value());
  }

  TempDir folder_;
  MemoryContent durable_;
  std::unique_ptr<Engine> engine_;
};

TEST_P(EngineTest, ReadsAndScansWhatWasWritten) {
  ASSERT_OK(engine_->Write({{"b", std::nullopt}, {"c", "4"}, {"c", "5"}}));
  std::string value;
  EXPECT_THAT(engine_->Get("b", value), Fails(absl::StatusCode::kNotFound, ""));
  ASSERT_OK(engine_->Get("c", value));
  EXPECT_EQ(value, "5");
  EXPECT_EQ(Dump(*engine_, "b"), "c=5 w=3 ");
}

TEST_P(EngineTest, ACrashGoesBackToTheLastFlush) {
  ASSERT_OK(engine_->Flush());
  ASSERT_OK(engine_->Write({{"a", "later"}}));
  EXPECT_EQ(AfterCrash(), "a=1 b=2 w=3 ");
}

TEST_P(EngineTest, AReplacementIsInstalledAtomicallyAndLeavesOpenViewsReadable) {
  const auto view = engine_->View();
  const auto replacement = engine_->Replace().value();
  ASSERT_OK(replacement->Add("b", "new"));
  ASSERT_OK(replacement->Add("c", "new"));
  EXPECT_EQ(Dump(*engine_), "a=1 b=2 w=3 ");
  ASSERT_OK(replacement->Install());
  EXPECT_EQ(Dump(*engine_), "b=new c=new ");
  EXPECT_EQ(Dump(*view), "a=1 b=2 w=3 ");
  ASSERT_OK(engine_->Write({{"a", "after"}}));
  EXPECT_EQ(Dump(*engine_), "a=after b=new c=new ");
}

TEST_P(EngineTest, ABulkLoadIsDurableWithAllEarlierWritesAndIsDroppedWhole) {
  for (const std::string prefix : {"x2", "x1"}) {
    const auto load = engine_->BeginBulkLoad().value();
    ASSERT_OK(load->Add(prefix + "a", "4"));
    ASSERT_OK(load->Add(prefix + "b", "5"));
    EXPECT_THAT(Dump(*engine_), testing::Not(testing::HasSubstr(prefix)));
    ASSERT_OK(load->Finish());
  }
  EXPECT_EQ(AfterCrash(), "a=1 b=2 w=3 x1a=4 x1b=5 x2a=4 x2b=5 ");
  ASSERT_OK(engine_->Write({{"a", "later"}}));
  ASSERT_OK(engine_->Reclaim());
  ASSERT_OK(engine_->DropBulkExcept("x2"));
  EXPECT_EQ(AfterCrash(), "a=later b=2 w=3 x2a=4 x2b=5 ");
  ASSERT_OK(engine_->DropBulkExcept(""));
  EXPECT_EQ(Dump(*engine_), "a=later b=2 w=3 ");
}

TEST_P(EngineTest, AReplacementAbandonsABulkLoad) {
  const auto load = engine_->BeginBulkLoad().value();
  ASSERT_OK(load->Add("x", "old"));
  const auto replacement = engine_->Replace().value();
  ASSERT_OK(replacement->Add("b", "new"));
  ASSERT_OK(replacement->Install());
  ASSERT_OK(load->Finish());
  EXPECT_EQ(AfterCrash(), "b=new ");
}

TEST_P(EngineTest, AReplacementIsDurableOnlyOnceInstalled) {
  ASSERT_OK(engine_->Flush());
  const auto replacement = engine_->Replace().value();
  ASSERT_OK(replacement->Add("b", "new"));
  EXPECT_EQ(AfterCrash(), "a=1 b=2 w=3 ");
  ASSERT_OK(replacement->Install());
  EXPECT_EQ(AfterCrash(), "b=new ");
}

TEST_P(EngineTest, ReclaimingGivesBackTheSpaceOfDeletedRecords) {
  ASSERT_OK(engine_->Write({{"big", std::string(1 << 20, 'x')}}));
  ASSERT_OK(engine_->Flush());
  ASSERT_OK(engine_->Write({{"big", std::nullopt}}));
  ASSERT_OK(engine_->Reclaim());
  EXPECT_LT(engine_->SizeBytes(), 1 << 16);
  EXPECT_EQ(AfterCrash(), "a=1 b=2 w=3 ");
}

TEST_P(EngineTest, AViewOfContentThatWasJustInstalledLetsNoRewriteDropIt) {
  const auto replacement = engine_->Replace().value();
  ASSERT_OK(replacement->Add("b", "new"));
  ASSERT_OK(replacement->Add("c", "new"));
  ASSERT_OK(replacement->Install());
  const auto view = engine_->View();
  ASSERT_OK(engine_->Write({{"c", "newer"}}));
  ASSERT_OK(engine_->Reclaim());
  EXPECT_EQ(Dump(*view), "b=new c=new ");
  EXPECT_EQ(Dump(*engine_), "b=new c=newer ");
}

TEST_P(EngineTest, AViewSurvivesTwoReplacementsAndTheirFreeing) {
  ASSERT_OK(engine_->Flush());
  ASSERT_OK(engine_->Write({{"c", "unflushed"}}));
  const auto view = engine_->View();
  for (const char* value : {"first", "second"}) {
    const auto replacement = engine_->Replace().value();
    ASSERT_OK(replacement->Add("b", value));
    ASSERT_OK(replacement->Install());
    ASSERT_OK(engine_->Write({{"d", value}}));
    ASSERT_OK(engine_->Flush());
    engine_->FreeReplaced();
  }
  EXPECT_EQ(Dump(*view), "a=1 b=2 c=unflushed w=3 ");
  EXPECT_EQ(AfterCrash(), "b=second d=second ");
}

INSTANTIATE_TEST_SUITE_P(Both, EngineTest, testing::Values("memory", "rocksdb"));

TEST(RocksEngine, AMissingDatabaseIsDamage) {
  const TempDir folder;
  EXPECT_THAT(OpenRocksEngine(folder.path() + "/state", false),
              Fails(absl::StatusCode::kDataLoss, "missing"));
}

TEST(RocksEngine, AChangedByteIsDamageAndIsNeverServed) {
  const TempDir folder;
  ASSERT_OK(OpenRocksEngine(folder.path(), true).value()->Write({{"a", std::string(999, 'x')}}));
  for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
    if (file.path().extension() != ".sst") continue;
    ASSERT_OK(SystemDisk().Open(file.path()).value()->Write(500, "y"));
  }
  const auto engine = OpenRocksEngine(folder.path(), false).value();
  ASSERT_OK(engine->Write({{"b", "in memory"}}));
  std::string value;
  EXPECT_THAT(engine->View()->Get("a", value), Fails(absl::StatusCode::kDataLoss, "checksum"));
  // The engine remembers the damage.
  EXPECT_THAT(engine->Get("b", value), Fails(absl::StatusCode::kDataLoss, "checksum"));
  EXPECT_THAT(engine->Write({{"c", ""}}), Fails(absl::StatusCode::kDataLoss, "checksum"));
}

}  // namespace
}  // namespace quorate::engine

// Segments that are kept for other members, and reading entries from the log.
#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <thread>

#include "member/common/base/log.h"
#include "member/wal/wal.h"
#include "tests/fakes/machines/sim_disk.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::wal {
namespace {

constexpr Retention kKeepAll{.from = LogIndex{1}, .max_bytes = UINT64_MAX};

api::LogWrite WriteOf(uint64_t term, uint64_t first, int count, size_t bytes) {
  api::LogWrite write;
  write.mutable_state()->set_term(term);
  for (int i = 0; i < count; ++i) {
    api::Entry& entry = *write.add_entries();
    entry.set_index(first + i);
    entry.set_term(term);
    entry.set_command(std::string(bytes, 'x'));
  }
  return write;
}

class KeptSegmentsTest : public testing::Test {
 protected:
  // The term of each index.
  using Terms = std::map<uint64_t, uint64_t>;

  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    ASSERT_OK(Wal::Create(disk_, options_, WriteOf(1, 1, 1, 1000)));
    ASSERT_OK(Reopen());
  }

  absl::Status Reopen() {
    QUORATE_ASSIGN_OR_RETURN(wal_, Wal::Open(disk_, options_, contents_ = {}));
    return absl::OkStatus();
  }

  // Each entry up to 10 is in a segment of its own, and those before 9 are kept.
  void KeepEight() {
    for (int index = 2; index <= 10; ++index) ASSERT_OK(wal_->Append(WriteOf(1, index, 1, 1000)));
    ASSERT_OK(wal_->TrimThrough(LogIndex{9}, kKeepAll));
  }

  std::vector<std::string> KeptPaths() {
    std::vector<std::string> paths;
    for (const auto& [path, bytes] : disk_.Copy()) {
      if (path.ends_with(".kept")) paths.push_back(path);
    }
    return paths;
  }

  absl::StatusOr<Terms> ReadAll(uint64_t from, uint64_t through) {
    Terms terms;
    while (from + terms.size() <= through) {
      QUORATE_ASSIGN_OR_RETURN(const auto entries,
                               wal_->ReadEntries(LogIndex{from + terms.size()}, LogIndex{through}));
      if (entries.empty()) break;
      for (const api::Entry& entry : entries) terms[entry.index()] = entry.term();
    }
    return terms;
  }

  machines::SimDisk disk_;
  const Wal::Options options_{.directory = "/wal", .salt = 7, .segment_bytes = 1000};
  WalContents contents_;
  std::unique_ptr<Wal> wal_;
};

TEST_F(KeptSegmentsTest, AStartDoesNotReadThemButALaterReadFindsTheirDamage) {
  KeepEight();
  const std::vector<std::string> paths = KeptPaths();
  ASSERT_EQ(paths.size(), 8);
  disk_.Overwrite(paths[2], disk_.Read(paths[2])->replace(500, 1, "?"));
  ASSERT_OK(Reopen());
  EXPECT_EQ(contents_.entries.size(), 2);
  EXPECT_EQ(wal_->catalog().First(), LogIndex{1});
  EXPECT_EQ(ReadAll(4, 10)->size(), 7);
  EXPECT_THAT(ReadAll(1, 10).status(), Fails(absl::StatusCode::kDataLoss, paths[2]));
}

TEST_F(KeptSegmentsTest, OneThatWasDeletedOnlyShortensTheLog) {
  KeepEight();
  ASSERT_OK(disk_.Remove(KeptPaths()[4]));
  EXPECT_THAT(wal_->ReadEntries(LogIndex{5}, LogIndex{10}).value(), testing::IsEmpty());
  EXPECT_EQ(wal_->catalog().First(), LogIndex{6});
  EXPECT_EQ(ReadAll(6, 10)->size(), 5);
  ASSERT_OK(wal_->Release({LogIndex{1}, UINT64_MAX}, /*count=*/10));
  EXPECT_EQ(KeptPaths().size(), 3);
}

TEST_F(KeptSegmentsTest, TheyAreReleasedByIndexOrBySize) {
  KeepEight();
  ASSERT_OK(wal_->Release({.from = LogIndex{3}, .max_bytes = UINT64_MAX}, 100));
  EXPECT_EQ(wal_->catalog().First(), LogIndex{3});
  EXPECT_THAT(ReadAll(2, 10).value(), testing::IsEmpty());
  ASSERT_OK(wal_->Release({.from = LogIndex{3}, .max_bytes = 5500}, 100));
  EXPECT_EQ(wal_->catalog().First(), LogIndex{6});
  ASSERT_OK(wal_->Release({}, 2));
  EXPECT_EQ(KeptPaths().size(), 1);
  ASSERT_OK(wal_->Release({}, 100));
  EXPECT_EQ(wal_->catalog().KeptBytes(), 0);
  EXPECT_EQ(wal_->catalog().First(), LogIndex{9});
}

// The previous release trims the log, and leaves the kept segments alone.
TEST_F(KeptSegmentsTest, ThoseBeforeAGapAreSurplus) {
  KeepEight();
  ASSERT_OK(disk_.Remove("/wal/" + SegmentName(9)));
  ASSERT_OK(Reopen());
  EXPECT_EQ(wal_->catalog().First(), LogIndex{10});
  ASSERT_OK(wal_->Release(kKeepAll, 100));
  EXPECT_THAT(KeptPaths(), testing::IsEmpty());
}

TEST_F(KeptSegmentsTest, OnlyTheLatestCopyOfAnEntryIsReadThroughResetsTrimsAndPowerCuts) {
  machines::SeededRandom rng(1);
  Terms model = {{1, 1}};
  uint64_t committed = 1;
  size_t longest = 0;
  for (uint64_t term = 2; term < 1500; ++term) {
    const uint64_t last = model.rbegin()->first;
    uint64_t first = committed + 1 + rng.Below(static_cast<int>(last - committed) + 1);
    if (rng.Chance(0.6)) first = last + 1;
    api::LogWrite write = WriteOf(term, first, 1 + rng.Below(4), rng.Below(300));
    if (rng.Chance(0.02)) {
      write.mutable_reset()->set_index(committed = first - 1);
      model.clear();
    }
    ASSERT_OK(wal_->Append(write));
    model.erase(model.lower_bound(first), model.end());
    for (const api::Entry& entry : write.entries()) model[entry.index()] = term;
    if (!rng.Chance(0.2)) continue;

    committed += 1 + rng.Below(static_cast<int>(model.rbegin()->first - committed + 1));
    committed = std::min(committed, model.rbegin()->first);
    const bool cut = rng.Chance(0.1);
    if (cut) disk_.StopAfter(rng.Below(4));
    wal_->TrimThrough(LogIndex{committed}, kKeepAll).IgnoreError();
    if (rng.Chance(0.5)) wal_->Release(kKeepAll, 3).IgnoreError();
    disk_.Revive();
    if (cut) disk_.LosePower(rng);
    if (cut || rng.Chance(0.3)) {
      ASSERT_OK(Reopen());
    }
    const uint64_t oldest = Raw(wal_->catalog().First());
    if (cut) model.erase(model.begin(), model.lower_bound(std::min(oldest, committed)));
    ASSERT_EQ(oldest, model.begin()->first) << term;
    const absl::StatusOr<Terms> read = ReadAll(oldest, committed);
    ASSERT_OK(read.status()) << term;
    ASSERT_EQ(*read, Terms(model.begin(), model.upper_bound(committed))) << term;
    longest = std::max(longest, read->size());
  }
  EXPECT_GT(longest, 100);
}

TEST(KeptSegmentsOnTheSystemDisk, AppendsAndTrimsDuringAReadAreNoDamage) {
  const TempDir folder;
  const Wal::Options options{.directory = folder.path() + "/wal", .segment_bytes = 2000};
  ASSERT_OK(Wal::Create(SystemDisk(), options, WriteOf(1, 1, 1, 700)));
  WalContents contents;
  const std::unique_ptr<Wal> wal = Wal::Open(SystemDisk(), options, contents).value();
  std::atomic<uint64_t> last = 1;
  const std::jthread reader([&](const std::stop_token& stop) {
    for (uint64_t round = 0; !stop.stop_requested(); ++round) {
      const uint64_t through = last;
      const uint64_t from = through - round % std::min<uint64_t>(through, 12);
      const auto entries = wal->ReadEntries(LogIndex{from}, LogIndex{through});
      ASSERT_OK(entries.status());
      ASSERT_TRUE(entries->empty() ? wal->catalog().First() > LogIndex{from}
                                   : entries->front().index() == from);
    }
  });
  while (last < 90) {
    ASSERT_OK(wal->Append(WriteOf(1, last + 1, 1, 700)));
    const Retention retention{.from = LogIndex{1}, .max_bytes = 7000};
    ASSERT_OK(wal->TrimThrough(LogIndex{++last}, retention));
    ASSERT_OK(wal->Release(retention, 1));
  }
}

}  // namespace
}  // namespace quorate::wal

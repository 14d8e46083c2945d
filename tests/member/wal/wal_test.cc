#include "member/wal/wal.h"

#include <gtest/gtest.h>

#include "member/common/base/log.h"
#include "tests/fakes/machines/sim_disk.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::wal {
namespace {

using machines::SeededRandom;
using machines::SimDisk;
using testing::ElementsAre;

constexpr auto kDataLoss = absl::StatusCode::kDataLoss;
constexpr char kFirstSegment[] = "/wal/0000000000000001.wal";

api::LogWrite Write(uint64_t term, uint64_t first, int count, size_t bytes = 10) {
  api::LogWrite write;
  write.mutable_state()->set_term(term);
  for (int i = 0; i < count; ++i) {
    api::Entry& entry = *write.add_entries();
    entry.set_index(first + i);
    entry.set_term(term);
    entry.set_command(std::string(bytes, '\0'));
  }
  return write;
}

// Each entry as "index/term".
std::vector<std::string> Entries(const WalContents& contents) {
  std::vector<std::string> entries;
  for (const api::Entry& entry : contents.entries) {
    entries.push_back(fmt::format("{}/{}", entry.index(), entry.term()));
  }
  return entries;
}

class WalTest : public testing::Test {
 protected:
  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    ASSERT_OK(Wal::Create(disk_, options_, Write(1, 1, 1)));
    ASSERT_OK(Reopen());
  }

  absl::Status Reopen() {
    contents_ = {};
    QUORATE_ASSIGN_OR_RETURN(wal_, Wal::Open(disk_, options_, contents_));
    return absl::OkStatus();
  }

  void FillSegments() {
    for (int index = 2; index <= 9; ++index) ASSERT_OK(wal_->Append(Write(1, index, 1, 2100)));
    ASSERT_EQ(disk_.List("/wal")->size(), 4 + 1) << "with the mark";
  }

  SimDisk disk_;
  Wal::Options options_{.directory = "/wal", .salt = 7, .segment_bytes = 4096};
  WalContents contents_;
  std::unique_ptr<Wal> wal_;
};

TEST_F(WalTest, LaterEntriesReplaceEarlierOnes) {
  ASSERT_OK(wal_->Append(Write(1, 2, 3)));
  ASSERT_OK(wal_->Append(Write(2, 3, 1)));
  ASSERT_OK(Reopen());
  EXPECT_THAT(Entries(contents_), ElementsAre("1/1", "2/1", "3/2"));
  EXPECT_EQ(contents_.state.term(), 2);
}

TEST_F(WalTest, AResetDropsAllEarlierEntries) {
  api::LogWrite write = Write(3, 51, 1);
  write.mutable_reset()->set_index(50);
  ASSERT_OK(wal_->Append(write));
  ASSERT_OK(Reopen());
  EXPECT_THAT(Entries(contents_), ElementsAre("51/3"));
  EXPECT_EQ(contents_.base, LogIndex{50});
}

TEST_F(WalTest, TrimmingKeepsTheLastAppliedEntry) {
  FillSegments();
  ASSERT_OK(wal_->TrimThrough(LogIndex{5}));
  ASSERT_OK(Reopen());
  EXPECT_THAT(Entries(contents_), ElementsAre("4/1", "5/1", "6/1", "7/1", "8/1", "9/1"));
}

TEST_F(WalTest, AMissingSegmentIsDamage) {
  FillSegments();
  for (const char* path : {"/wal/0000000000000002.wal", "/wal/0000000000000004.wal"}) {
    ASSERT_OK(disk_.Rename(path, "/wal/aside"));
    EXPECT_THAT(Reopen(), Fails(kDataLoss, path));
    ASSERT_OK(disk_.Rename("/wal/aside", path));
  }
  ASSERT_OK(disk_.Remove("/wal"));
  EXPECT_THAT(Reopen(), Fails(kDataLoss, "missing"));
}

TEST_F(WalTest, AnotherMembersLogIsDamage) {
  options_.salt = 8;
  EXPECT_THAT(Reopen(), Fails(kDataLoss, "byte 0"));
}

TEST_F(WalTest, AFlippedBitIsDamageEvenInTheLastWriteAndChangesNoFile) {
  ASSERT_OK(wal_->Append(Write(1, 2, 1, 1200)));
  ASSERT_OK(Reopen());
  const std::string intact = disk_.Read(kFirstSegment).value();
  int harmless = 0;
  for (size_t at = 0; at < intact.size(); ++at) {
    std::string flipped = intact;
    flipped[at] ^= 0x10;
    disk_.Overwrite(kFirstSegment, flipped);
    if (const absl::Status opened = Reopen(); opened.ok()) {
      ++harmless;
      ASSERT_THAT(Entries(contents_), ElementsAre("1/1", "2/1")) << "at byte " << at;
    } else {
      ASSERT_THAT(opened, Fails(kDataLoss, kFirstSegment));
      ASSERT_EQ(disk_.Read(kFirstSegment).value(), flipped);
    }
  }
  EXPECT_LT(harmless, 2 * 16) << "only the two frames' padding carries no meaning";
}

TEST_F(WalTest, AZeroedSectorBeforeALaterWriteIsDamage) {
  ASSERT_OK(wal_->Append(Write(1, 2, 1, 2000)));
  ASSERT_OK(wal_->Append(Write(1, 3, 1)));
  disk_.Overwrite(kFirstSegment, disk_.Read(kFirstSegment)->replace(512, 512, 512, '\0'));
  EXPECT_THAT(Reopen(), Fails(kDataLoss, "damaged"));
}

TEST_F(WalTest, ATailLostAtAnyByteIsDetectedAndTheVoteAndTornBytesAreKept) {
  const size_t first = disk_.Read(kFirstSegment)->size();
  ASSERT_OK(wal_->Append(Write(1, 2, 1, 600)));
  api::LogWrite last = Write(2, 3, 2, 100);
  last.mutable_state()->set_vote(9);
  last.add_voters(9);
  ASSERT_OK(wal_->Append(last));
  const SimDisk::Files intact = disk_.Copy();
  const std::string& bytes = intact.at(kFirstSegment);
  for (size_t kept = first; kept <= bytes.find_last_not_of('\0'); ++kept) {
    disk_.Restore(intact);
    disk_.Overwrite(kFirstSegment, bytes.substr(0, kept));
    for (int start = 0; start < 2; ++start) {
      ASSERT_OK(Reopen());
      ASSERT_LT(contents_.entries.back().index(), 3);
      ASSERT_EQ(contents_.reach.ShortDebugString(), "index: 4 term: 2") << "at byte " << kept;
      ASSERT_EQ(contents_.state.ShortDebugString(), "term: 2 vote: 9");
      ASSERT_THAT(contents_.voters, ElementsAre(MemberId{9}));
    }
  }
  const size_t end = disk_.Read(kFirstSegment)->size();
  EXPECT_EQ(disk_.Read(fmt::format("{}.{}.torn", kFirstSegment, end)).value(),
            bytes.substr(end, bytes.find_last_not_of('\0') - end));
}

TEST_F(WalTest, AMarkThatIsMissingOrDamagedIsDamage) {
  disk_.Overwrite("/wal/mark", std::string(80, '\0'));
  EXPECT_THAT(Reopen(), Fails(kDataLoss, "/wal/mark"));
  ASSERT_OK(disk_.Remove("/wal/mark"));
  EXPECT_THAT(Reopen(), Fails(kDataLoss, "/wal/mark"));
}

TEST_F(WalTest, TheTermHistoryOutlivesTheSegmentThatItWasWrittenTo) {
  api::LogWrite write = Write(1, 1, 1);
  write.mutable_terms()->add_starts()->set_term_id(5);
  ASSERT_OK(wal_->Append(write));
  FillSegments();
  ASSERT_OK(wal_->TrimThrough(LogIndex{9}));
  ASSERT_OK(Reopen());
  EXPECT_EQ(contents_.terms.ShortDebugString(), "starts { term_id: 5 }");
}

TEST_F(WalTest, ReadingChangesNoFile) {
  ASSERT_OK(wal_->Append(Write(1, 2, 1, 600)));
  disk_.Overwrite(kFirstSegment, disk_.Read(kFirstSegment)->substr(0, 300));
  const SimDisk::Files before = disk_.Copy();
  ASSERT_OK(Wal::Read(disk_, options_, contents_ = {}));
  EXPECT_THAT(Entries(contents_), ElementsAre("1/1"));
  EXPECT_EQ(disk_.Copy(), before);
}

TEST_F(WalTest, ACrashAtAnyPointKeepsEveryFinishedWriteAndAllOrNoneOfTheNext) {
  SeededRandom rng(1);
  uint64_t last = 1;
  uint64_t trimmed = 0;
  for (uint64_t term = 2; term < 1500; ++term) {
    disk_.StopAfter(rng.Below(20));
    int count = 0;
    for (;; last += count) {
      count = 0;
      if (rng.Chance(0.2) && !wal_->TrimThrough(LogIndex{trimmed = last}).ok()) break;
      count = 1 + rng.Below(3);
      if (!wal_->Append(Write(term, last + 1, count, rng.Below(1000))).ok()) break;
    }
    disk_.Revive();
    if (rng.Chance(0.7)) disk_.LosePower(rng);
    ASSERT_OK(Reopen()) << "in round " << term;
    ASSERT_LE(Raw(contents_.base), trimmed);
    ASSERT_THAT(contents_.entries.back().index(), testing::AnyOf(last, last + count));
    last = contents_.entries.back().index();
  }
}

TEST(WalOnTheSystemDisk, ReadsBackWhatWasWritten) {
  const TempDir folder;
  const Wal::Options options{.directory = folder.path() + "/a/wal", .segment_bytes = 1};
  ASSERT_OK(Wal::Create(SystemDisk(), options, Write(1, 1, 1)));
  WalContents contents;
  ASSERT_OK(Wal::Open(SystemDisk(), options, contents).value()->Append(Write(2, 2, 2, 100'000)));
  ASSERT_OK(Wal::Open(SystemDisk(), options, contents = {}));
  EXPECT_THAT(Entries(contents), ElementsAre("1/1", "2/2", "3/2"));
}

}  // namespace
}  // namespace quorate::wal

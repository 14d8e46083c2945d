#include "member/wal/scrub.h"

#include <gtest/gtest.h>

#include <functional>

#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::wal {
namespace {

// Three segments on the real disk. The last is the one that is appended to.
class LogScrubTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(Wal::Create(SystemDisk(), options_, NextWrite()));
    WalContents contents;
    wal_ = Wal::Open(SystemDisk(), options_, contents).value();
    while (!SystemDisk().Read(Segment(3)).ok()) ASSERT_OK(wal_->Append(NextWrite()));
  }

  api::LogWrite NextWrite() {
    api::LogWrite write;
    api::Entry& entry = *write.add_entries();
    entry.set_index(++last_);
    entry.set_term(1);
    entry.set_command(std::string(1500, 'x'));
    return write;
  }

  std::string Segment(int number) const {
    return fmt::format("{}/{:016x}.wal", options_.directory, number);
  }

  void Overwrite(int number, uint64_t offset, std::string_view bytes) {
    ASSERT_OK(SystemDisk().Open(Segment(number)).value()->Write(offset, bytes));
  }

  absl::Status Check() {
    return Scrub(options_, [&](uint64_t) { return on_read_(); }, [&] { return on_wait_(); });
  }

  static auto FindsDamage(const std::string& text) {
    return Fails(absl::StatusCode::kDataLoss, text);
  }

  TempDir folder_;
  const Wal::Options options_{JoinPath(std::string(folder_.path()), "wal"), 7, 8192};
  std::unique_ptr<Wal> wal_;
  uint64_t last_ = 0;
  std::function<absl::Status()> on_read_ = absl::OkStatus;
  std::function<absl::Status()> on_wait_ = absl::OkStatus;
};

TEST_F(LogScrubTest, FindsAChangedByteInAnySegmentAndInTheLastWrite) {
  for (const int number : {3, 2, 1}) {
    Overwrite(number, 700, "?");
    EXPECT_THAT(Check(), FindsDamage(Segment(number)));
  }
}

TEST_F(LogScrubTest, FindsASegmentThatIsCutShortOrMissing) {
  ASSERT_OK(SystemDisk().Open(Segment(2)).value()->Truncate(0));
  EXPECT_THAT(Check(), FindsDamage("byte 0 of " + Segment(2)));
  ASSERT_OK(SystemDisk().Remove(Segment(2)));
  EXPECT_THAT(Check(), FindsDamage("missing: " + Segment(2)));
}

TEST_F(LogScrubTest, FindsDamageInAKeptSegment) {
  ASSERT_OK(wal_->TrimThrough(LogIndex{last_}, {.from = LogIndex{1}, .max_bytes = UINT64_MAX}));
  EXPECT_OK(Check());
  const std::string path =
      JoinPath(options_.directory, KeptName(wal_->catalog().Locate(LogIndex{1})->segment));
  ASSERT_OK(SystemDisk().Open(path).value()->Write(700, "?"));
  EXPECT_THAT(Check(), FindsDamage(path));
}

TEST_F(LogScrubTest, AWriteInProgressIsNotDamage) {
  const std::string intact = SystemDisk().Read(Segment(3)).value();
  Overwrite(3, 700, std::string(900, '\0'));
  int waits = 0;
  on_wait_ = [&] {
    ++waits;
    Overwrite(3, 0, intact);
    return absl::OkStatus();
  };
  EXPECT_OK(Check());
  EXPECT_EQ(waits, 1);
}

TEST_F(LogScrubTest, AppendsAndTrimmingBetweenItsReadsAreNoDamage) {
  for (int appends = 0; appends < 8; ++appends) {
    on_read_ = [&] {
      for (int i = 0; i < appends; ++i) EXPECT_OK(wal_->Append(NextWrite()));
      return wal_->TrimThrough(LogIndex{last_ - 7});
    };
    EXPECT_OK(Check());
  }
}

TEST_F(LogScrubTest, TheThrottleEndsIt) {
  on_read_ = [] { return absl::CancelledError("stopping"); };
  EXPECT_THAT(Check(), Fails(absl::StatusCode::kCancelled, "stopping"));
}

}  // namespace
}  // namespace quorate::wal

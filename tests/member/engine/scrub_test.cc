#include <gtest/gtest.h>

#include <functional>

#include "member/common/base/disk.h"
#include "member/common/base/uncached_file.h"
#include "member/engine/rocks_engine.h"
#include "tests/support/matchers.h"
#include "tests/support/noise.h"
#include "tests/support/temp_dir.h"

namespace quorate::engine {
namespace {

// One table file of about 1 MB.
class StateScrubTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(Fill());
    ASSERT_OK(Check());
  }

  absl::Status Fill() {
    for (int i = 0; i < 100; ++i) {
      QUORATE_RETURN_IF_ERROR(engine_->Write({{std::to_string(i), Noise(10'000, i)}}));
    }
    return engine_->Flush();
  }

  std::string FileWith(std::string_view part) const {
    const std::vector<std::string> names = SystemDisk().List(directory_).value();
    for (const std::string& name : names) {
      if (name.find(part) != name.npos) return JoinPath(directory_, name);
    }
    return "";
  }

  absl::Status Check() {
    return engine_->Scrub([&](uint64_t bytes) {
      EXPECT_LE(bytes, UncachedFile::kStepBytes);
      return on_read_();
    });
  }

  const TempDir folder_;
  const std::string directory_ = folder_.path();
  const std::unique_ptr<Engine> engine_ = OpenRocksEngine(directory_, true).value();
  std::function<absl::Status()> on_read_ = absl::OkStatus;
};

TEST_F(StateScrubTest, FindsAChangedByteInATableTheManifestAndCurrent) {
  for (const char* part : {".sst", "MANIFEST", "CURRENT"}) {
    const std::string path = FileWith(part);
    const std::string intact = SystemDisk().Read(path).value();
    const auto file = SystemDisk().Open(path).value();
    for (const size_t offset : {size_t{0}, intact.size() / 2, intact.size() - 1}) {
      ASSERT_OK(file->Write(offset, std::string(1, static_cast<char>(intact[offset] ^ 1))));
      EXPECT_THAT(Check(), Fails(absl::StatusCode::kDataLoss, path)) << offset;
      ASSERT_OK(file->Write(0, intact));
      EXPECT_OK(Check());
    }
  }
}

TEST_F(StateScrubTest, FindsATableThatIsGone) {
  const std::string path = FileWith(".sst");
  ASSERT_OK(SystemDisk().Remove(path));
  EXPECT_THAT(Check(), Fails(absl::StatusCode::kDataLoss, path));
}

TEST_F(StateScrubTest, FindsAnotherTableInThePlaceOfOne) {
  const std::string other = SystemDisk().Read(FileWith(".sst")).value();
  ASSERT_OK(engine_->Write({{"more", Noise(10'000, 0)}}));
  ASSERT_OK(Fill());
  ASSERT_OK(engine_->Reclaim());
  const std::string path = FileWith(".sst");
  ASSERT_OK(SystemDisk().Remove(path));
  ASSERT_OK(SystemDisk().Open(path).value()->Write(0, other));
  EXPECT_THAT(Check(), Fails(absl::StatusCode::kDataLoss, path));
}

TEST_F(StateScrubTest, ACompactionOrAStopAtAnyOfItsReadsIsNoDamage) {
  for (int nth = 1; nth <= 8; ++nth) {
    int reads = 0;
    on_read_ = [&] { return ++reads >= nth ? absl::CancelledError("stop") : absl::OkStatus(); };
    // A pass skips a table that a background rewrite has just replaced, and then reads less.
    absl::Status checked;
    while (checked.ok() && reads < nth) checked = Check();
    EXPECT_THAT(checked, Fails(absl::StatusCode::kCancelled, "stop"));

    const std::string table = FileWith(".sst");
    reads = 0;
    on_read_ = [&] {
      if (++reads != nth) return absl::OkStatus();
      QUORATE_RETURN_IF_ERROR(Fill());
      return engine_->Reclaim();
    };
    EXPECT_OK(Check());
    EXPECT_NE(FileWith(".sst"), table);
  }
}

}  // namespace
}  // namespace quorate::engine

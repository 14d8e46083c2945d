#include "member/cli/server/rotated_log.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <filesystem>
#include <fstream>

#include "member/cli/server/log_backups.h"
#include "member/common/base/disk.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::cli {
namespace {

class RotatedLogTest : public testing::Test {
 protected:
  std::string In(const std::string& name) const { return JoinPath(folder_.path(), name); }
  std::vector<std::string> Files() const { return SystemDisk().List(folder_.path()).value(); }

  // zlib reads plain files too.
  std::string Content(const std::string& name) const {
    gzFile file = gzopen(In(name).c_str(), "rb");
    std::string text(1 << 20, '\0');
    text.resize(gzread(file, text.data(), text.size()));
    gzclose(file);
    return text;
  }

  TempDir folder_;
  const std::string log_ = In("etcd.log");
  // 2027-01-10T00:00:00Z
  const WallTime now_{std::chrono::seconds(1'799'539'200)};
};

TEST_F(RotatedLogTest, KeepsEveryLineInOrderAndNoFileIsTooLarge) {
  for (const bool compress : {false, true}) {
    std::string written = "from an earlier run\n";
    std::ofstream(log_) << written;
    {
      const WriteLogLine write =
          OpenRotatedLog({.max_bytes = 100, .compress = compress}, log_).value();
      for (int i = 0; i < 100; ++i) {
        const std::string line = fmt::format("line {}\n", i);
        ASSERT_TRUE(write(line));
        written += line;
      }
    }
    std::string read;
    for (const std::string& name : Files()) {
      EXPECT_EQ(name.ends_with(".log.gz"), compress && name != "etcd.log") << name;
      EXPECT_EQ(SystemDisk().Read(In(name))->starts_with("\x1f\x8b"), name.ends_with(".gz"));
      EXPECT_LE(Content(name).size(), 100);
      read += Content(name);
      ASSERT_OK(SystemDisk().Remove(In(name)));
    }
    EXPECT_EQ(read, written);
  }
}

TEST_F(RotatedLogTest, LeavesALinkInPlace) {
  std::filesystem::create_symlink("target", log_);
  const WriteLogLine write = OpenRotatedLog({.max_bytes = 1}, log_).value();
  EXPECT_TRUE(write("one\n") && write("two\n"));
  EXPECT_THAT(Files(), testing::ElementsAre("etcd.log", "target"));
  EXPECT_EQ(Content("target"), "one\ntwo\n");
}

TEST_F(RotatedLogTest, NamesBackupsAsEtcdDoes) {
  const WallTime time = now_ + std::chrono::milliseconds(3'723'040);
  EXPECT_EQ(BackupPath("/a/etcd.1.log", {}, time), "/a/etcd.1-2027-01-10T01-02-03.040.log");
  EXPECT_EQ(BackupPath("etcd", {}, time), "etcd-2027-01-10T01-02-03.040");
}

TEST_F(RotatedLogTest, DeletesOnlyItsOwnSurplusAndExpiredBackups) {
  std::vector<std::string> kept = {"etcd.log",
                                   "etcd-old.log",
                                   "etcd-2020-01-01T00-00-00.log",
                                   "etcd-2020-02-30T00-00-00.000.log",
                                   "etcd-2020-01-01T00-00-00.000.txt",
                                   "etcd-2020-01-01T00-00-00.000.log.bak",
                                   "etcd-b-2020-01-01T00-00-00.000.log",
                                   "mine-2020-01-01T00-00-00.000.log",
                                   "etcd-2027-01-09T00-00-00.000.log",
                                   "etcd-2027-01-09T00-00-00.000.log.gz",
                                   "etcd-2027-01-07T00-00-00.000.log.gz"};
  for (const std::string& name : kept) std::ofstream(In(name)) << "text";
  std::ofstream(In("etcd-2027-01-06T00-00-00.000.log")) << "text";
  kept.insert(kept.begin(),
              {"etcd-2020-01-02T00-00-00.000.log", "etcd-2020-01-03T00-00-00.000.log"});
  std::filesystem::create_directory(In(kept[0]));
  std::filesystem::create_symlink("etcd.log", In(kept[1]));

  ASSERT_OK(TidyBackups(log_, {.max_backups = 2}, now_));
  EXPECT_THAT(Files(), testing::UnorderedElementsAreArray(kept));
  ASSERT_OK(TidyBackups(log_, {.max_age = std::chrono::days(2)}, now_));
  kept.pop_back();
  EXPECT_THAT(Files(), testing::UnorderedElementsAreArray(kept));
}

}  // namespace
}  // namespace quorate::cli

#include <filesystem>
#include <fstream>
#include <set>

#include "tests/member/backup/bucket/fixtures.h"
#include "tests/support/seeds.h"
#include "tests/support/temp_dir.h"

namespace quorate::bucket {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

class Folder : public testing::Test {
 protected:
  Folder() { fs::create_directory(path_); }

  std::unique_ptr<Bucket> Open(bool read_only = false) const {
    Options options{.read_only = read_only};
    EXPECT_OK(SetUrl("file://" + path_ + "/", options.location));
    return bucket::Open(options).value();
  }

  TempDir parent_;
  const std::string path_ = parent_.path() + "/an archive?";
  const std::unique_ptr<Bucket> bucket_ = Open();
};

// "-" sorts before the slash and "0" after it, so the order of names is not that of keys.
TEST_F(Folder, ListsAsASortedSetOfKeysWould) {
  for (uint64_t seed = 1; seed <= FromEnvironment("QUORATE_SEEDS", 3); ++seed) {
    machines::SeededRandom dice(seed);
    const auto name = [&] {
      return std::string("a") + std::array{"", "-", "0", "-0"}[dice.Below(4)];
    };
    const auto key = [&] {
      return name() + "/" + (dice.Chance(0.5) ? name() + "/" : "") + name() + "x";
    };
    std::set<std::string> keys;
    for (int i = 0; i < 40; ++i) ASSERT_OK(Store(*bucket_, *keys.insert(key()).first, "x"));
    for (int i = 0; i < 200; ++i) {
      const std::string start = key().substr(0, dice.Below(7));
      const std::string after = key().substr(0, dice.Below(12));
      std::vector<std::string> expected;
      for (const std::string& each : keys) {
        if (each.starts_with(start) && each > after) expected.push_back(each);
      }
      ASSERT_EQ(KeysOf(ListAll(*bucket_, start, after)), expected) << start << " " << after;
    }
    ASSERT_OK(bucket_->Delete({keys.begin(), keys.end()}));
    EXPECT_THAT(bucket_->Folders().value(), IsEmpty());
  }
}

TEST_F(Folder, ShowsAnObjectOnlyOnceItIsWhole) {
  machines::SeededRandom dice(1);
  const std::string bytes = Noise(dice, 1 << 20);
  auto upload = bucket_->Put("t/k");
  ASSERT_OK(upload->Write(bytes));
  EXPECT_THAT(Load(*bucket_, "t/k"), Fails(kNotFound, "file://" + path_ + "/t/k"));
  EXPECT_THAT(KeysOf(ListAll(*bucket_, "", "")), IsEmpty());
  ASSERT_OK(upload->Finish());
  EXPECT_TRUE(Load(*bucket_, "t/k").value() == bytes);
  EXPECT_THAT(bucket_->Folders().value(), ElementsAre("t"));
}

TEST_F(Folder, LeavesNoUnfinishedUploadBehind) {
  ASSERT_OK(bucket_->Put("t/dropped")->Write("x"));
  const std::string killed = path_ + "/.uploads/1";
  std::ofstream(killed) << "x";
  fs::last_write_time(killed, fs::last_write_time(killed) - std::chrono::hours(2));
  const auto running = bucket_->Put("t/running");
  ASSERT_OK(Store(*bucket_, "t/other", "x"));
  ASSERT_OK(running->Finish());
  EXPECT_TRUE(fs::is_empty(path_ + "/.uploads"));
}

TEST_F(Folder, OneThatIsNotMountedIsNeitherEmptyNorCreated) {
  fs::remove(path_);
  EXPECT_THAT(Store(*bucket_, "t/k", "x"), Fails(kFailedPrecondition, "mount it or create it"));
  EXPECT_THAT(Load(*bucket_, "t/k"), Fails(kFailedPrecondition, "mount it"));
  EXPECT_THAT(bucket_->Folders(), Fails(kFailedPrecondition, "mount it"));
  EXPECT_THAT(ListAll(*bucket_, "t/", ""), Fails(kFailedPrecondition, "mount it"));
  EXPECT_FALSE(fs::exists(path_));
}

TEST_F(Folder, NoKeyLeadsOutOfIt) {
  std::ofstream(parent_.path() + "/secret") << "x";
  EXPECT_THAT(Load(*bucket_, "../secret"), Fails(kInvalidArgument, "not a file's name"));
  EXPECT_THAT(bucket_->Delete({"../secret"}), Fails(kInvalidArgument, "not a file's name"));
  EXPECT_THAT(Store(*bucket_, "a/../../secret", ""), Fails(kInvalidArgument, "not a file's name"));
}

TEST_F(Folder, ReadOnlyChangesNothing) {
  ASSERT_OK(Store(*bucket_, "t/k", "x"));
  const auto reader = Open(/*read_only=*/true);
  EXPECT_THAT(Store(*reader, "t/k", "y"), Fails(kPermissionDenied, "only read"));
  EXPECT_THAT(reader->Delete({"t/k"}), Fails(kPermissionDenied, "only read"));
  EXPECT_EQ(Load(*reader, "t/k").value(), "x");
}

}  // namespace
}  // namespace quorate::bucket

#include "member/cli/commands/backup_flags.h"

#include <fstream>

#include "tests/member/cli/parse.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::cli {
namespace {

constexpr absl::StatusCode kWrong = absl::StatusCode::kInvalidArgument;

absl::StatusOr<BackupCommand> RestoreWith(Arguments flags) {
  flags.insert(flags.begin(), {"restore", "s3://b/p q/r"});
  return ReadBackupCommand(flags, WallTime(std::chrono::hours(1)));
}

TEST(BackupFlags, ABucketTurnsBackupOn) {
  EXPECT_FALSE(Parse({})->backup.has_value());
  const archive::Settings backup = Parse({"--backup-s3-bucket=b"})->backup.value();
  EXPECT_EQ(backup.retention, archive::Settings().retention);
  EXPECT_EQ(backup.backlog_bytes, archive::Settings().backlog_bytes);
  EXPECT_EQ(backup.schedule.Next(WallTime()), WallTime(std::chrono::hours(6)));
}

TEST(BackupFlags, AnEndpointMeansPathStyleUnlessThatIsTurnedOff) {
  const auto path_style = [](const Arguments& more) {
    return Parse(more, {"ETCD_BACKUP_S3_BUCKET=b"})->backup.value().storage.location.path_style();
  };
  EXPECT_FALSE(path_style({}));
  EXPECT_TRUE(path_style({"--backup-s3-path-style"}));
  EXPECT_TRUE(path_style({"--backup-s3-endpoint=https://s3.test"}));
  EXPECT_FALSE(
      path_style({"--backup-s3-endpoint=https://s3.test", "--backup-s3-path-style=false"}));
}

TEST(BackupFlags, ComeFromAFileToo) {
  const TempDir folder;
  const std::string file = folder.path() + "/etcd.yaml";
  std::ofstream(file) << "backup-s3-prefix: a/b\r\nbackup-s3-bucket: b\r\nbackup-s3-region: r\r\n"
                         "backup-schedule: 0 3 * * *\r\nbackup-retention: 1h\r\n";
  const archive::Settings backup = Parse({"--config-file", file})->backup.value();
  EXPECT_EQ(backup.storage.location.ShortDebugString(), R"(region: "r" bucket: "b" prefix: "a/b")");
  EXPECT_EQ(backup.schedule.Next(WallTime()), WallTime(std::chrono::hours(3)));
  EXPECT_EQ(backup.retention, std::chrono::hours(1));
}

TEST(BackupFlags, LoseTheLineEndOfAWindowsScript) {
  EXPECT_EQ(RestoreWith({"--data-dir=/a\r"}).value().data_dir, "/a");
}

TEST(BackupFlags, SayWhatIsWrong) {
  EXPECT_THAT(Parse({"--backup-s3-prefix=p"}), Fails(kWrong, "needs --backup-s3-bucket"));
  EXPECT_THAT(Parse({"--retired"}), Fails(kWrong, "needs --listen-admin-urls"));
  const std::pair<const char*, const char*> cases[] = {
      {"--backup-retention=0", "168h"},
      {"--backup-retention=7d", "168h"},
      {"--backup-schedule=daily", "--backup-schedule"},
      {"--backup-s3-endpoint=s3.test", "https://HOST"},
      {"--backup-s3-prefix=a/../b", "prefix"}};
  for (const auto& [flag, fault] : cases) {
    EXPECT_THAT(Parse({"--backup-s3-bucket=b", flag}), Fails(kWrong, fault));
  }
}

TEST(BackupCommand, ReadsTheLocationAndTheTarget) {
  const BackupCommand command =
      RestoreWith({"--s3-endpoint=https://s3.test", "--s3-path-style=false", "--name=m",
                   "--cluster-id=00ff", "--time=1970-01-01 01:00:01.5+01:00", "-w", "json"})
          .value();
  EXPECT_EQ(command.storage.location.ShortDebugString(),
            R"(endpoint: "https://s3.test" bucket: "b" prefix: "p q/r")");
  EXPECT_EQ(command.selector.cluster, ClusterId{255});
  EXPECT_EQ(command.target.time_ms, 1500);
  EXPECT_EQ(command.data_dir, "m.etcd");
  EXPECT_TRUE(command.json);
  EXPECT_TRUE(RestoreWith({"--s3-path-style"})->storage.location.path_style());
  EXPECT_EQ(RestoreWith({"--revision", "7"})->target.revision, 7);
}

TEST(BackupCommand, GuessesNothing) {
  EXPECT_THAT(ReadBackupCommand(Arguments{"list", "https://b/p"}, {}),
              Fails(kWrong, "--storage-endpoint"));
  const std::pair<Arguments, const char*> cases[] = {
      {{"--revision="}, "--revision"},
      {{"--time="}, "--time"},
      {{"--cluster-id="}, "--cluster-id"},
      {{"--timeline="}, "a full timeline name"},
      {{"--timeline=../other"}, "a full timeline name"},
      {{"--time=-10"}, "--time"},
      {{"--timeline=20270104T100000.000Z-ff-01", "--cluster-id=fe"}, "drop one"},
      {{"--time=2027-01-04T10:00:00"}, "a zone"},
      {{"--revision=1", "--time=2027-01-04T10:00:00Z"}, "exclude each other"},
      {{"--initial-cluster=default=http://localhost:2380,b=http://b:1"}, "this member alone"}};
  for (const auto& [flags, fault] : cases) EXPECT_THAT(RestoreWith(flags), Fails(kWrong, fault));
}

TEST(BackupFlags, TakeARelativeTimeAndATimeline) {
  const BackupCommand command =
      RestoreWith({"--time", "-10m", "--timeline", " 20270104T100000.000Z-ff-01/"}).value();
  EXPECT_EQ(command.target.time_ms, 50 * 60'000);
  EXPECT_EQ(command.selector.timeline, "20270104T100000.000Z-ff-01");
  EXPECT_THAT(ReadBackupCommand(Arguments{"prune", "s3://b"}, {}), Fails(kWrong, "--timeline"));
}

}  // namespace
}  // namespace quorate::cli

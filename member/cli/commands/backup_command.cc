#include "member/cli/commands/backup_command.h"

#include <thread>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/open.h"
#include "member/backup/archive/reading/verify.h"
#include "member/backup/archive/writing/prune.h"
#include "member/cli/commands/backup_report.h"
#include "member/cli/commands/subcommand.h"
#include "member/common/base/random.h"

namespace quorate::cli {
namespace {

constexpr std::chrono::milliseconds kInterruptCheck{20};

bool IsOneOfSeveralBranches(const archive::Timeline& timeline,
                            const std::vector<archive::Timeline>& all) {
  const auto branches = archive::BranchesOfFamily(all, timeline.family);
  return branches.size() > 1 && std::ranges::count(branches, &timeline) > 0;
}

// The timelines that `selector` names, or all timelines if it names none.
absl::StatusOr<std::vector<TimelineFindings>> FindTimelines(
    bucket::Bucket& bucket, const archive::TimelineSelector& selector) {
  QUORATE_ASSIGN_OR_RETURN(const auto all, archive::ListTimelines(bucket));
  if (!selector.timeline.empty() && archive::FindTimeline(all, selector.timeline) == nullptr) {
    return archive::NoSuchTimeline(bucket, all, selector.timeline);
  }
  std::vector<TimelineFindings> found;
  for (const archive::Timeline& timeline : all) {
    if (selector.cluster != ClusterId{} && timeline.cluster != selector.cluster) continue;
    if (!selector.timeline.empty() && timeline.name != selector.timeline) continue;
    QUORATE_ASSIGN_OR_RETURN(const auto outline, archive::ListOutline(bucket, timeline.name));
    found.push_back({timeline, outline, IsOneOfSeveralBranches(timeline, all),
                     archive::FaultsInNames(bucket, timeline, outline)});
  }
  return found;
}

void PrintTimelines(const BackupCommand& command, const bucket::Bucket& bucket,
                    const std::vector<TimelineFindings>& found) {
  fmt::print("{}", command.json ? TimelinesAsJson(bucket, found) : TimelinesAsTable(found));
}

absl::Status ListBackups(const BackupCommand& command, bucket::Bucket& bucket) {
  QUORATE_ASSIGN_OR_RETURN(const auto found, FindTimelines(bucket, command.selector));
  if (found.empty() && !command.json) {
    fmt::print("{}\n", Message(archive::NoArchive(bucket, command.selector.cluster)));
  } else {
    PrintTimelines(command, bucket, found);
  }
  return absl::OkStatus();
}

absl::Status VerifyBackups(const BackupCommand& command, const archive::Archive& archive) {
  bucket::Bucket& bucket = *archive.bucket;
  QUORATE_ASSIGN_OR_RETURN(auto timelines, FindTimelines(bucket, command.selector));
  size_t faults = 0;
  size_t objects = 0;
  for (TimelineFindings& found : timelines) {
    QUORATE_ASSIGN_OR_RETURN(archive::VerifyResult result,
                             archive::Verify(archive, found.timeline,
                                             ProgressMeter("Verifying " + found.timeline.name)));
    found.faults = std::move(result.faults);
    faults += found.faults.size();
    objects += result.objects;
  }
  if (objects + faults == 0) return archive::NoArchive(bucket, command.selector.cluster);
  PrintTimelines(command, bucket, timelines);
  if (faults > 0) {
    return absl::DataLossError(
        fmt::format("objects that are missing or cannot be used: {}", faults));
  }
  if (!command.json) fmt::print("Objects checked: {}. All are intact.\n", objects);
  return absl::OkStatus();
}

absl::Status PruneBackup(const BackupCommand& command, bucket::Bucket& bucket) {
  const std::string& name = command.selector.timeline;
  QUORATE_ASSIGN_OR_RETURN(
      const uint64_t objects,
      archive::Prune(bucket, name, SystemClock(),
                     ProgressMeter("Checking that no cluster writes to the timeline")));
  fmt::print("{}", command.json
                       ? PrunedAsJson(name, objects)
                       : fmt::format("Deleted {}. Objects: {}\n", bucket.Describe(name), objects));
  return absl::OkStatus();
}

absl::Status RestoreBackup(const BackupCommand& command, const archive::Archive& archive) {
  const restore::ArchiveOptions options{.data_dir = command.data_dir,
                                        .wal_dir = command.wal_dir,
                                        .selector = command.selector,
                                        .target = command.target,
                                        .cluster = ClusterId{SystemRandom().Next()},
                                        .member = command.member};
  QUORATE_ASSIGN_OR_RETURN(admin::v1::Origin origin,
                           restore::FromArchive(SystemDisk(), SystemClock(), archive, options,
                                                ProgressMeter("Restoring")));
  const RestoredMember restored{std::move(origin), options.data_dir, options.cluster,
                                MemberId{options.member.id()}};
  fmt::print("{}", command.json ? RestoredAsJson(restored) : RestoredAsText(restored));
  return absl::OkStatus();
}

absl::Status Execute(const BackupCommand& command, std::stop_token stop) {
  using enum BackupCommand::Verb;
  const bool decrypts = command.verb == kVerify || command.verb == kRestore;
  QUORATE_ASSIGN_OR_RETURN(
      const archive::Archive archive,
      archive::Open(command.storage, decrypts ? command.encryption_key_file : "", std::move(stop)));
  if (command.verb == kList) return ListBackups(command, *archive.bucket);
  if (command.verb == kPrune) return PruneBackup(command, *archive.bucket);
  return command.verb == kVerify ? VerifyBackups(command, archive)
                                 : RestoreBackup(command, archive);
}

}  // namespace

absl::Status RunBackupCommand(const BackupCommand& command) {
  if (command.verb == BackupCommand::Verb::kHelp) {
    fmt::print("{}", command.help);
    return absl::OkStatus();
  }
  CatchInterrupts();
  // A signal handler cannot safely request a stop, so a thread polls for the signal.
  std::stop_source stop;
  const std::jthread watcher([&stop](const std::stop_token& done) {
    while (!done.stop_requested() && Interruption().ok()) {
      std::this_thread::sleep_for(kInterruptCheck);
    }
    stop.request_stop();
  });
  absl::Status outcome = Execute(command, stop.get_token());
  return absl::IsCancelled(outcome) ? absl::CancelledError("interrupted") : outcome;
}

}  // namespace quorate::cli

#include "member/cli/server/log_backups.h"

#include <absl/time/time.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace quorate::cli {
namespace {

namespace fs = std::filesystem;

constexpr char kBackupTimeFormat[] = "%Y-%m-%dT%H-%M-%E3S";
constexpr size_t kBackupTimeLength = sizeof "2027-01-04T10-00-00.000" - 1;
constexpr char kCompressedSuffix[] = ".gz";

absl::TimeZone ZoneOf(const LogRotation& rotation) {
  return rotation.local_time ? absl::LocalTimeZone() : absl::UTCTimeZone();
}

std::string BackupName(const fs::path& log, absl::Time time, absl::TimeZone zone) {
  return fmt::format("{}-{}{}", log.stem().string(),
                     absl::FormatTime(kBackupTimeFormat, time, zone), log.extension().string());
}

// Nothing if `name` is not that of a backup of `log`.
std::optional<absl::Time> TimeOfBackup(const fs::path& log, const std::string& name,
                                       absl::TimeZone zone) {
  const size_t start = log.stem().string().size() + 1;
  absl::Time time;
  if (name.size() < start ||
      !absl::ParseTime(kBackupTimeFormat, name.substr(start, kBackupTimeLength), zone, &time,
                       nullptr)) {
    return std::nullopt;
  }
  const std::string expected = BackupName(log, time, zone);
  if (name != expected && name != expected + kCompressedSuffix) return std::nullopt;
  return time;
}

bool WriteGzip(const fs::path& source, int descriptor) {
  std::ifstream input(source, std::ios::binary);
  gzFile output = gzdopen(dup(descriptor), "wb");
  if (output == nullptr) return false;
  std::string buffer(1 << 16, '\0');
  bool written = true;
  while (written && input) {
    input.read(buffer.data(), std::ssize(buffer));
    written = gzwrite(output, buffer.data(), input.gcount()) == input.gcount();
  }
  return gzclose(output) == Z_OK && written && input.eof() && fsync(descriptor) == 0;
}

// The original is deleted last, so a compression that was cut short is simply done again.
absl::Status CompressBackup(const fs::path& backup) {
  const std::string target = backup.string() + kCompressedSuffix;
  struct stat original{};
  const int descriptor =
      stat(backup.c_str(), &original) != 0
          ? -1
          : open(target.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                 original.st_mode & ACCESSPERMS);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot create " + target);
  const bool written = WriteGzip(backup, descriptor);
  const std::string cause = std::generic_category().message(errno);
  close(descriptor);
  unlink(written ? backup.c_str() : target.c_str());
  if (written) return absl::OkStatus();
  return absl::UnavailableError(fmt::format("cannot write {}: {}", target, cause));
}

}  // namespace

fs::path BackupPath(const fs::path& log, const LogRotation& rotation, WallTime time) {
  return log.parent_path() / BackupName(log, absl::FromChrono(time), ZoneOf(rotation));
}

absl::Status TidyBackups(const fs::path& log, const LogRotation& rotation, WallTime now) {
  // A backup and its compressed form count as one.
  std::map<absl::Time, std::vector<fs::path>, std::greater<>> newest_first;
  const fs::path folder = "." / log.parent_path();
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    const auto time = TimeOfBackup(log, entry->path().filename(), ZoneOf(rotation));
    std::error_code gone;
    if (time && fs::is_regular_file(entry->symlink_status(gone))) {
      newest_first[*time].push_back(entry->path());
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list " + folder.string());

  absl::Status status;
  int64_t count = 0;
  for (const auto& [time, files] : newest_first) {
    const bool surplus = rotation.max_backups > 0 && ++count > rotation.max_backups;
    const bool expired = rotation.max_age.count() > 0 &&
                         absl::FromChrono(now) - time > absl::Hours(24 * rotation.max_age.count());
    for (const fs::path& file : files) {
      if (surplus || expired) {
        if (unlink(file.c_str()) == 0) continue;
        status.Update(absl::ErrnoToStatus(errno, "cannot delete " + file.string()));
      } else if (rotation.compress && file.extension() != kCompressedSuffix) {
        status.Update(CompressBackup(file));
      }
    }
  }
  return status;
}

}  // namespace quorate::cli

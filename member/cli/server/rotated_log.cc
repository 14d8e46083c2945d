#include "member/cli/server/rotated_log.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <future>
#include <memory>
#include <utility>

#include "member/cli/server/log_backups.h"
#include "member/common/base/log.h"

namespace quorate::cli {
namespace {

// Only the output's own thread uses it, so everything here may block.
class RotatedLog {
 public:
  RotatedLog(const LogRotation& rotation, std::string path, int descriptor)
      : rotation_(rotation), path_(std::move(path)), descriptor_(descriptor) {
    StartTidying();
  }
  RotatedLog(const RotatedLog&) = delete;
  RotatedLog& operator=(const RotatedLog&) = delete;
  ~RotatedLog() { close(descriptor_); }

  bool Write(std::string_view line) {
    struct stat file{};
    if (fstat(descriptor_, &file) == 0 && file.st_size > 0 &&
        file.st_size + line.size() > rotation_.max_bytes) {
      const absl::Status rotated = Rotate(file.st_mode & ACCESSPERMS);
      // Only once, because the warning is itself a line that tries again.
      if (!std::exchange(failing_, !rotated.ok()) && failing_) {
        LogWarning("log not rotated, will retry cause={}", Message(rotated));
      }
    }
    return WriteLine(descriptor_, line);
  }

 private:
  absl::Status Rotate(mode_t mode) {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::symlink_status(path_, error);
    // If it is missing, somebody moved it away, or the last attempt could not create it.
    if (std::filesystem::exists(status)) {
      if (!std::filesystem::is_regular_file(status)) {
        return absl::FailedPreconditionError(path_ + " is not a regular file");
      }
      if (std::rename(path_.c_str(), UnusedBackupPath().c_str()) != 0) {
        return absl::ErrnoToStatus(errno, "cannot rename " + path_);
      }
    }
    QUORATE_ASSIGN_OR_RETURN(const int next, OpenLogFile(path_, mode));
    close(std::exchange(descriptor_, next));
    StartTidying();
    return absl::OkStatus();
  }

  std::string UnusedBackupPath() const {
    for (WallTime time = WallTime::clock::now();; time += std::chrono::milliseconds(1)) {
      std::string path = BackupPath(path_, rotation_, time);
      if (access(path.c_str(), F_OK) != 0 && access((path + ".gz").c_str(), F_OK) != 0) return path;
    }
  }

  // On another thread, because lines would be dropped while a large backup is compressed.
  void StartTidying() {
    if (tidying_.valid()) tidying_.wait();
    tidying_ = std::async(std::launch::async, [this] {
      const absl::Status tidied = TidyBackups(path_, rotation_, WallTime::clock::now());
      if (!tidied.ok()) LogWarning("log backups not tidied cause={}", Message(tidied));
    });
  }

  const LogRotation rotation_;
  const std::string path_;
  int descriptor_;
  bool failing_ = false;
  std::future<void> tidying_;
};

}  // namespace

absl::StatusOr<WriteLogLine> OpenRotatedLog(const LogRotation& rotation, const std::string& path) {
  QUORATE_ASSIGN_OR_RETURN(const int descriptor, OpenLogFile(path, 0600));
  return [log = std::make_shared<RotatedLog>(rotation, path, descriptor)](std::string_view line) {
    return log->Write(line);
  };
}

}  // namespace quorate::cli

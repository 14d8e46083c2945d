#include "member/common/base/volume.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <limits>

#include "member/common/base/disk.h"

namespace quorate {
namespace {

class PosixVolume final : public Volume {
 public:
  explicit PosixVolume(std::string directory)
      : directory_(std::move(directory)), path_(JoinPath(directory_, kReserveFile)) {}

  absl::StatusOr<uint64_t> FreeBytes() override {
    struct statvfs info{};
    if (statvfs(directory_.c_str(), &info) != 0) {
      return absl::ErrnoToStatus(errno, "cannot measure the disk of " + directory_);
    }
    // Some file systems have no size.
    if (info.f_blocks == 0) return std::numeric_limits<uint64_t>::max() / 2;
    return uint64_t{info.f_bavail} * info.f_frsize;
  }

  uint64_t HeldBytes() override {
    struct stat info{};
    return stat(path_.c_str(), &info) == 0 ? info.st_size : 0;
  }

  absl::Status Hold(uint64_t bytes) override {
    const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return absl::ErrnoToStatus(errno, "cannot open " + path_);
    const int error = Resize(file, static_cast<off_t>(bytes));
    close(file);
    return error == 0 ? absl::OkStatus() : absl::ErrnoToStatus(error, "cannot resize " + path_);
  }

 private:
  int Resize(int file, off_t size) {
    // Allocate from offset 0, because a copy of the directory may have made the file sparse.
    if (static_cast<uint64_t>(size) > HeldBytes()) return posix_fallocate(file, 0, size);
    // A journalling file system reuses the blocks only once it has recorded that they are free.
    return ftruncate(file, size) == 0 && fsync(file) == 0 ? 0 : errno;
  }

  const std::string directory_;
  const std::string path_;
};

}  // namespace

std::unique_ptr<Volume> OpenSystemVolume(std::string directory) {
  return std::make_unique<PosixVolume>(std::move(directory));
}

}  // namespace quorate

#include "member/common/base/uncached_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace quorate {
namespace {

// O_DIRECT needs offsets, sizes and buffers that are aligned to the disk's sectors.
constexpr uint64_t kDirectAlignment = 4096;
// One failed read may be the fault of a cable or a network, and not of the medium.
constexpr int kReadAttempts = 3;

struct alignas(kDirectAlignment) StepBuffer {
  char bytes[UncachedFile::kStepBytes];
};

}  // namespace

absl::StatusOr<std::unique_ptr<UncachedFile>> UncachedFile::Open(const std::string& path,
                                                                 ReadThrottle throttle) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECT);
  const bool direct = descriptor >= 0 || errno != EINVAL;
  if (!direct) descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open " + path);
  std::unique_ptr<UncachedFile> file(new UncachedFile(path, descriptor, direct, throttle));
  struct stat info{};
  if (fstat(descriptor, &info) != 0) return absl::ErrnoToStatus(errno, "cannot examine " + path);
  file->size_ = info.st_size;
  return file;
}

UncachedFile::~UncachedFile() { close(descriptor_); }

absl::StatusOr<std::string> UncachedFile::Read(uint64_t offset, uint64_t count) const {
  const uint64_t end = std::min(offset + count, size_);
  std::string bytes;
  if (offset >= end) return bytes;
  bytes.reserve(end - offset);
  const auto buffer = std::make_unique_for_overwrite<StepBuffer>();
  while (offset < end) {
    const uint64_t skipped = offset % kDirectAlignment;
    const uint64_t wanted = std::min(skipped + end - offset, kStepBytes);
    const uint64_t sectors = (wanted + kDirectAlignment - 1) / kDirectAlignment;
    QUORATE_ASSIGN_OR_RETURN(const size_t read,
                             ReadStep(offset - skipped, sectors * kDirectAlignment, buffer->bytes));
    if (read <= skipped) break;
    const uint64_t useful = std::min(read, wanted) - skipped;
    bytes.append(buffer->bytes + skipped, useful);
    offset += useful;
  }
  return bytes;
}

absl::StatusOr<size_t> UncachedFile::ReadStep(uint64_t offset, size_t count, char* buffer) const {
  QUORATE_RETURN_IF_ERROR(throttle_(count));
  if (struct stat info{}; fstat(descriptor_, &info) == 0 && info.st_nlink == 0) {
    return absl::AbortedError(path_ + " was deleted");
  }
  const auto position = static_cast<off_t>(offset);
  // Without O_DIRECT, dropping the cached pages is the next best thing.
  if (!direct_)
    posix_fadvise(descriptor_, position, static_cast<off_t>(count), POSIX_FADV_DONTNEED);
  for (int failures = 0;;) {
    const ssize_t read = pread(descriptor_, buffer, count, position);
    if (read >= 0) return static_cast<size_t>(read);
    const int error = errno;
    if (error == EINTR || (error == EIO && ++failures < kReadAttempts)) continue;
    absl::Status failure =
        absl::ErrnoToStatus(error, fmt::format("cannot read byte {} of {}", offset, path_));
    return error == EIO ? absl::DataLossError(failure.message()) : failure;
  }
}

}  // namespace quorate

#include "member/backup/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace quorate::backup {
namespace {

class InputFile final : public Input {
 public:
  explicit InputFile(int descriptor) : descriptor_(descriptor) {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() override { close(descriptor_); }

  absl::Status Measure() {
    struct stat facts{};
    if (fstat(descriptor_, &facts) != 0) return absl::ErrnoToStatus(errno, "cannot read the file");
    if (!S_ISREG(facts.st_mode)) {
      return absl::InvalidArgumentError(
          "this is a directory, pipe or device; give the file that `etcdctl snapshot save` wrote");
    }
    size_ = facts.st_size;
    return absl::OkStatus();
  }

  uint64_t size() const override { return size_; }

  absl::Status Read(uint64_t offset, size_t count, std::string& bytes) const override {
    bytes.resize(count);
    for (size_t done = 0; done < count;) {
      const ssize_t got =
          pread(descriptor_, &bytes[done], count - done, static_cast<off_t>(offset + done));
      if (got < 0) return absl::ErrnoToStatus(errno, "cannot read the file");
      if (got == 0) return absl::DataLossError("the file was truncated while it was being read");
      done += got;
    }
    return absl::OkStatus();
  }

 private:
  const int descriptor_;
  uint64_t size_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Input>> OpenInputFile(const std::string& path) {
  // Opening a pipe would otherwise wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open the file");
  auto file = std::make_unique<InputFile>(descriptor);
  QUORATE_RETURN_IF_ERROR(file->Measure());
  return file;
}

}  // namespace quorate::backup

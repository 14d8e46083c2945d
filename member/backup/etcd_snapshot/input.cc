#include "member/backup/etcd_snapshot/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace quorate::etcd_snapshot {
namespace {

class InputFile final : public Input {
 public:
  explicit InputFile(int descriptor) : descriptor_(descriptor) {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() override { close(descriptor_); }

  absl::Status Measure() {
    struct stat info{};
    if (fstat(descriptor_, &info) != 0) return absl::ErrnoToStatus(errno, "cannot read the file");
    if (!S_ISREG(info.st_mode)) {
      return absl::InvalidArgumentError(
          "this is a directory, pipe or device; give the file that `etcdctl snapshot save` wrote");
    }
    size_ = info.st_size;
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

class WatchedInput final : public Input {
 public:
  using OnRead = std::function<absl::Status(uint64_t, uint64_t)>;

  WatchedInput(std::unique_ptr<Input> input, OnRead on_read)
      : input_(std::move(input)), on_read_(std::move(on_read)) {}

  uint64_t size() const override { return input_->size(); }

  absl::Status Read(uint64_t offset, size_t count, std::string& bytes) const override {
    QUORATE_RETURN_IF_ERROR(on_read_((read_ += count) / 2, size()));
    return input_->Read(offset, count, bytes);
  }

 private:
  const std::unique_ptr<Input> input_;
  const OnRead on_read_;
  mutable uint64_t read_ = 0;
};

}  // namespace

std::unique_ptr<Input> Watched(std::unique_ptr<Input> input, WatchedInput::OnRead on_read) {
  return std::make_unique<WatchedInput>(std::move(input), std::move(on_read));
}

absl::StatusOr<std::unique_ptr<Input>> OpenInputFile(const std::string& path) {
  // Opening a pipe would otherwise wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open the file");
  auto file = std::make_unique<InputFile>(descriptor);
  QUORATE_RETURN_IF_ERROR(file->Measure());
  return file;
}

}  // namespace quorate::etcd_snapshot

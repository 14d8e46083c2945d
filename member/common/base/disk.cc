#include "member/common/base/disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

namespace quorate {
namespace {

namespace fs = std::filesystem;

absl::Status Failure(std::string_view action, const std::string& path, int error = errno) {
  absl::Status status = absl::ErrnoToStatus(error, fmt::format("cannot {} {}", action, path));
  if (error != ENOSPC && error != EDQUOT) return status;
  return {status.code(), fmt::format("{}{}", Message(status), kMakeRoom)};
}

class PosixFile final : public File {
 public:
  static absl::StatusOr<std::unique_ptr<PosixFile>> Open(const std::string& path, int flags) {
    const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0600);
    if (descriptor < 0) return Failure("open", path);
    return std::make_unique<PosixFile>(path, descriptor);
  }

  PosixFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile() override { close(descriptor_); }

  absl::StatusOr<std::string> ReadAll() const {
    std::string bytes;
    char buffer[1 << 16];
    while (true) {
      const ssize_t count = read(descriptor_, buffer, sizeof buffer);
      if (count == 0) return bytes;
      if (count < 0) return Failure("read", path_);
      bytes.append(buffer, count);
    }
  }

  absl::Status Write(uint64_t offset, std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count =
          pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (count < 0) return Failure("write", path_);
      bytes.remove_prefix(count);
      offset += count;
    }
    return absl::OkStatus();
  }

  absl::Status Truncate(uint64_t size) override {
    return Check(ftruncate(descriptor_, static_cast<off_t>(size)), "truncate");
  }
  absl::Status Sync() override { return Check(fdatasync(descriptor_), "sync"); }
  // The result is ignored, because AwaitWriteback or Sync reports the same error.
  void StartWriteback() override { sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }
  absl::Status AwaitWriteback() override {
    return Check(sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE_AND_WAIT), "write");
  }
  absl::Status SyncWithMetadata() const { return Check(fsync(descriptor_), "sync"); }
  absl::Status Lock() override { return Check(flock(descriptor_, LOCK_EX | LOCK_NB), "lock"); }

 private:
  absl::Status Check(int result, std::string_view action) const {
    return result == 0 ? absl::OkStatus() : Failure(action, path_);
  }

  std::string path_;
  int descriptor_;
};

class PosixDisk final : public Disk {
 public:
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path) override {
    return PosixFile::Open(path, O_WRONLY | O_CREAT);
  }

  absl::StatusOr<std::string> Read(const std::string& path) override {
    QUORATE_ASSIGN_OR_RETURN(const auto file, PosixFile::Open(path, O_RDONLY));
    return file->ReadAll();
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(directory, error); !error && entry != fs::end(entry);
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) return Failure("list", directory, error.value());
    std::ranges::sort(names);
    return names;
  }

  absl::Status CreateDirectory(const std::string& directory) override {
    fs::path parent = ".";
    for (const fs::path& part : fs::path(directory)) {
      const fs::path path = parent / part;
      if (mkdir(path.c_str(), 0700) == 0) {
        QUORATE_RETURN_IF_ERROR(SyncDirectory(parent));
      } else if (errno != EEXIST) {
        return Failure("create", directory);
      }
      parent = path;
    }
    return absl::OkStatus();
  }

  absl::Status SyncDirectory(const std::string& directory) override {
    QUORATE_ASSIGN_OR_RETURN(const auto file, PosixFile::Open(directory, O_RDONLY | O_DIRECTORY));
    return file->SyncWithMetadata();
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : Failure("rename", from);
  }

  absl::Status Remove(const std::string& path) override {
    std::error_code error;
    fs::remove_all(path, error);
    return error ? Failure("remove", path, error.value()) : absl::OkStatus();
  }
};

}  // namespace

absl::Status Disk::Replace(const std::string& directory, const std::string& name,
                           std::string_view bytes) {
  const std::string path = JoinPath(directory, name);
  const std::string temporary = fmt::format("{}{}", path, kTemporarySuffix);
  QUORATE_ASSIGN_OR_RETURN(const auto file, Open(temporary));
  QUORATE_RETURN_IF_ERROR(file->Truncate(0));
  QUORATE_RETURN_IF_ERROR(file->Write(0, bytes));
  QUORATE_RETURN_IF_ERROR(file->Sync());
  QUORATE_RETURN_IF_ERROR(Rename(temporary, path));
  return SyncDirectory(directory);
}

Disk& SystemDisk() {
  static PosixDisk disk;
  return disk;
}

}  // namespace quorate

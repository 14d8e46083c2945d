#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"

namespace quorate {

// The suffix of every error message that is caused by a full disk.
inline constexpr std::string_view kMakeRoom = "; make room on that disk or enlarge it";

// An open file. Writes are not guaranteed to survive power loss until Sync returns.
class File {
 public:
  virtual ~File() = default;
  virtual absl::Status Write(uint64_t offset, std::string_view bytes) = 0;
  virtual absl::Status Truncate(uint64_t size) = 0;
  virtual absl::Status Sync() = 0;

  // StartWriteback starts sending the written bytes to the disk, and AwaitWriteback waits until
  // they have arrived. Bytes that were overwritten in place are then made durable by the next Sync
  // of any file on that disk. Copy-on-write file systems take longer, but they have their own
  // checksums.
  virtual void StartWriteback() {}
  virtual absl::Status AwaitWriteback() { return Sync(); }
  // Keeps other processes from locking the file until it is closed. Does not wait.
  virtual absl::Status Lock() = 0;
};

// A file system. Any thread may use it. Errors name the path; a missing path is NotFound. Creating,
// renaming or removing a file is durable only after SyncDirectory.
class Disk {
 public:
  virtual ~Disk() = default;
  // Opens for writing, and creates the file if there is none.
  virtual absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path) = 0;
  virtual absl::StatusOr<std::string> Read(const std::string& path) = 0;
  // The names in `directory`, sorted.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& directory) = 0;
  // Durably creates `directory` and its parents, where they are missing.
  virtual absl::Status CreateDirectory(const std::string& directory) = 0;
  virtual absl::Status SyncDirectory(const std::string& directory) = 0;
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;
  // Removes a file, or a directory with all that is in it. A missing path is no error.
  virtual absl::Status Remove(const std::string& path) = 0;

  // Atomically and durably sets the content of `directory`/`name` to `bytes`. A crash leaves the
  // old or the new content, and perhaps a file whose name ends in kTemporarySuffix.
  absl::Status Replace(const std::string& directory, const std::string& name,
                       std::string_view bytes);
  static constexpr std::string_view kTemporarySuffix = ".tmp";
};

inline std::string JoinPath(std::string_view directory, std::string_view name) {
  return fmt::format("{}/{}", directory, name);
}

// The real file system.
Disk& SystemDisk();

}  // namespace quorate

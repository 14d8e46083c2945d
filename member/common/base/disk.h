#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"

namespace quorate {

// The end of an error that a full disk has caused.
inline constexpr std::string_view kMakeRoom = "; make room on that disk or enlarge it";

// An open file. Nothing written to it is sure to survive power loss before Sync returns.
class File {
 public:
  virtual ~File() = default;
  virtual absl::Status Write(uint64_t offset, std::string_view bytes) = 0;
  virtual absl::Status Truncate(uint64_t size) = 0;
  virtual absl::Status Sync() = 0;

  // Sends the disk what was written, and waits until it has arrived. Bytes that were overwritten in
  // place are then made durable by the next Sync of any file on that disk. File systems that copy
  // on write take longer, but they have checksums of their own.
  virtual void StartWriteback() {}
  virtual absl::Status AwaitWriteback() { return Sync(); }
  // Keeps other processes from locking the file until it is closed. Does not wait.
  virtual absl::Status Lock() = 0;
};

// A file system. Any thread may use it. Errors name the path; a missing one is NotFound.
// Creating, renaming or removing a file is durable only after SyncDirectory.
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

  // Durably gives `directory`/`name` the content `bytes`. A crash leaves the old or the new one,
  // and perhaps a file whose name ends in kTemporarySuffix.
  absl::Status Replace(const std::string& directory, const std::string& name,
                       std::string_view bytes);
  static constexpr std::string_view kTemporarySuffix = ".tmp";
};

inline std::string JoinPath(std::string_view directory, std::string_view name) {
  return fmt::format("{}/{}", directory, name);
}

// The machine's own file system.
Disk& SystemDisk();

}  // namespace quorate

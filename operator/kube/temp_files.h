// Files that are shared with another program, and with no other user.
#pragma once

#include <memory>
#include <string>

#include "member/common/base/status.h"

namespace quorate::kube {

// A file that exists only in memory and only while it is open, so a key in it never reaches a disk.
class MemoryFile {
 public:
  explicit MemoryFile(const std::string& content = "");
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  int descriptor() const { return descriptor_; }
  // Valid in other processes too.
  std::string path() const;
  std::string Read() const;

 private:
  int descriptor_;
};

// A new folder under TMPDIR. The destructor removes it with its contents.
class PrivateFolder {
 public:
  static absl::StatusOr<std::unique_ptr<PrivateFolder>> Create();
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  const std::string& path() const { return path_; }

 private:
  explicit PrivateFolder(std::string path) : path_(std::move(path)) {}

  const std::string path_;
};

}  // namespace quorate::kube

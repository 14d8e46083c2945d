#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string>

#include "member/common/base/status.h"

namespace quorate {

// Called before each read, with the read's size. It may block, to limit the rate. If it returns an
// error, the read fails with that error.
using ReadThrottle = absl::FunctionRef<absl::Status(uint64_t bytes)>;

// A file that is read directly from the disk, because the page cache would hide corruption on the
// disk. Reading changes nothing. Use it from one thread.
class UncachedFile {
 public:
  static constexpr uint64_t kStepBytes = 256 << 10;

  // A missing file is NotFound. `throttle` must outlive the result.
  static absl::StatusOr<std::unique_ptr<UncachedFile>> Open(const std::string& path,
                                                            ReadThrottle throttle);
  UncachedFile(const UncachedFile&) = delete;
  UncachedFile& operator=(const UncachedFile&) = delete;
  ~UncachedFile();

  // The size at the time of Open.
  uint64_t size() const { return size_; }

  // Reads kStepBytes at a time, and returns fewer than `count` bytes only at the end of the file.
  // An I/O error is DataLoss. Once the file has been deleted, Read fails with Aborted, so that a
  // slow reader does not keep the file's space in use.
  absl::StatusOr<std::string> Read(uint64_t offset, uint64_t count) const;

 private:
  UncachedFile(std::string path, int descriptor, bool direct, ReadThrottle throttle)
      : path_(std::move(path)), descriptor_(descriptor), direct_(direct), throttle_(throttle) {}

  absl::StatusOr<size_t> ReadStep(uint64_t offset, size_t count, char* buffer) const;

  const std::string path_;
  const int descriptor_;
  const bool direct_;
  const ReadThrottle throttle_;
  uint64_t size_ = 0;
};

}  // namespace quorate

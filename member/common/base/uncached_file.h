#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string>

#include "member/common/base/status.h"

namespace quorate {

// Is called before each read, with its size. It may block, to limit the rate. Its error ends the
// work, and is returned.
using ReadThrottle = absl::FunctionRef<absl::Status(uint64_t bytes)>;

// A file that is read from the disk itself, because the page cache would hide damage there. Reading
// it changes nothing. Use it from one thread.
class UncachedFile {
 public:
  static constexpr uint64_t kStepBytes = 256 << 10;

  // A missing file is NotFound. `throttle` must outlive the result.
  static absl::StatusOr<std::unique_ptr<UncachedFile>> Open(const std::string& path,
                                                            ReadThrottle throttle);
  UncachedFile(const UncachedFile&) = delete;
  UncachedFile& operator=(const UncachedFile&) = delete;
  ~UncachedFile();

  // As of Open.
  uint64_t size() const { return size_; }

  // Reads kStepBytes at a time, and gives less than `count` only at the end of the file. What the
  // disk cannot read is DataLoss. Once the file has been deleted it fails with Aborted, so that a
  // slow reader does not hold on to its space.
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

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "member/common/base/status.h"

namespace quorate::etcd_snapshot {

// Bytes that can be read in any order, and need not fit in memory.
class Input {
 public:
  virtual ~Input() = default;
  virtual uint64_t size() const = 0;
  // Replaces `bytes` with exactly `count` bytes. The range must lie within size().
  virtual absl::Status Read(uint64_t offset, size_t count, std::string& bytes) const = 0;
};

// Calls `on_read` before each read. An error from `on_read` fails the read. The progress assumes
// that the input is read twice, as a snapshot is: once for its digest, and once for its records.
std::unique_ptr<Input> Watched(std::unique_ptr<Input> input,
                               std::function<absl::Status(uint64_t done, uint64_t total)> on_read);

// Errors say what is wrong, and leave it to the caller to name the file.
absl::StatusOr<std::unique_ptr<Input>> OpenInputFile(const std::string& path);

}  // namespace quorate::etcd_snapshot

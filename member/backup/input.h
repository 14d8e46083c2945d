#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "member/base/status.h"

namespace quorate::backup {

// Bytes that can be read in any order, and need not fit in memory.
class Input {
 public:
  virtual ~Input() = default;
  virtual uint64_t size() const = 0;
  // Replaces `bytes` with exactly `count` bytes. The range must lie within size().
  virtual absl::Status Read(uint64_t offset, size_t count, std::string& bytes) const = 0;
};

// Errors say what is wrong, and leave it to the caller to name the file.
absl::StatusOr<std::unique_ptr<Input>> OpenInputFile(const std::string& path);

}  // namespace quorate::backup

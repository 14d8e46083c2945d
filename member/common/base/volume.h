#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "member/common/base/status.h"

namespace quorate {

inline constexpr char kReserveFile[] = "reserve";

// The space on the disk of a data directory, and the part of it that this member holds in reserve.
// Use it from one thread at a time.
class Volume {
 public:
  virtual ~Volume() = default;
  // The free space, not counting the reserve.
  virtual absl::StatusOr<uint64_t> FreeBytes() = 0;
  // The size of the reserve, which survives a restart.
  virtual uint64_t HeldBytes() = 0;
  // Grows or shrinks the reserve to `bytes`. After a failure, HeldBytes returns the size that was
  // reached.
  virtual absl::Status Hold(uint64_t bytes) = 0;
};

// The real volume. The reserve is a file in `directory` that holds no data.
std::unique_ptr<Volume> OpenSystemVolume(std::string directory);

}  // namespace quorate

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
  // What a write could still take, the reserve left out.
  virtual absl::StatusOr<uint64_t> FreeBytes() = 0;
  // It outlasts the process.
  virtual uint64_t HeldBytes() = 0;
  // Takes or gives back the difference. After a failure, HeldBytes says how far it came.
  virtual absl::Status Hold(uint64_t bytes) = 0;
};

// The machine's own. The reserve is a file in `directory` that holds no data.
std::unique_ptr<Volume> OpenSystemVolume(std::string directory);

}  // namespace quorate

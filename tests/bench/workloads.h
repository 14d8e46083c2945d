#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "tests/bench/channel.h"

namespace quorate::bench {

struct Shape {
  uint64_t keys = 0;
  size_t value_size = 0;
};

// What the callers ask, and how the answers are judged.
class Workload {
 public:
  virtual ~Workload() = default;

  // A request whose `on_reply` checks the answer. The runner sets `on_success`.
  virtual Call Next() = 0;

  // Checks what only the whole run shows, once every call has succeeded.
  virtual absl::Status Finish() const { return absl::OkStatus(); }
};

// "fill" writes the keys in order, "write" writes random ones, and "read" reads random ones,
// linearizably, expecting what the other two wrote.
absl::StatusOr<std::unique_ptr<Workload>> NewWorkload(std::string_view name, const Shape& shape);

}  // namespace quorate::bench

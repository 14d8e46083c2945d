#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "tests/bench/channel.h"

namespace quorate::bench {

struct Shape {
  uint64_t keys = 0;
  size_t value_size = 0;
  uint64_t watchers = 0;
};

// The requests that the callers send, and the checks of the responses.
class Workload {
 public:
  virtual ~Workload() = default;

  // Opens the streams that it needs besides its requests. The runner begins, and later ends, only
  // when it is not waiting for anything on them.
  virtual void Prepare(const Channels& /*channels*/) {}
  virtual bool Waiting() const { return false; }

  // A request whose `on_reply` checks the response. The runner sets `on_success`.
  virtual Call Next() = 0;

  // Checks what only the whole run shows, once every call has succeeded.
  virtual absl::Status Finish() const { return absl::OkStatus(); }
};

// "fill" writes the keys in order, and "bulk-fill" does so with 100 in each request. "write" writes
// random ones, and "read" reads random ones, linearizably, expecting what the others wrote. "watch"
// is fill, with the watchers dealt to the keys in turn.
absl::StatusOr<std::unique_ptr<Workload>> NewWorkload(std::string_view name, const Shape& shape);

}  // namespace quorate::bench

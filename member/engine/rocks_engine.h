#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "member/common/base/reserve.h"
#include "member/engine/engine.h"

namespace quorate::engine {

struct RocksMemory {
  // The most for one write buffer, of which there are up to three. A small quota lowers it.
  uint64_t write_buffer_bytes = 32 << 20;
  uint64_t block_cache_bytes = 16 << 20;
};

struct RocksSpace {
  // The size that the content may grow to, which sets the size of each rewrite. Negative:
  // unlimited.
  int64_t quota_bytes = -1;
  // The space that writes use when the disk is full. It may be null, and must outlive the engine's
  // views.
  Reserve* reserve = nullptr;
  RocksMemory memory = {};
};

// The write buffer for a quota, where memory allows it.
uint64_t WriteBufferBytes(int64_t quota_bytes);
// The space that the largest piece of a rewrite needs, in write buffers.
inline constexpr int kBuffersPerRewrite = 16;

// Opens the RocksDB database in `directory`. A missing one is created if `create` is set, and is
// DataLoss otherwise. RocksDB's own log is off, because the Raft log does that job.
//
// Once any read has met damage, in a view too, every later read and write fails with that DataLoss.
absl::StatusOr<std::unique_ptr<Engine>> OpenRocksEngine(const std::string& directory, bool create);
absl::StatusOr<std::unique_ptr<Engine>> OpenRocksEngineWithin(const RocksSpace& space,
                                                              const std::string& directory,
                                                              bool create);

}  // namespace quorate::engine

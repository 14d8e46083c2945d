#include "member/cli/config/memory_sizes.h"

#include <algorithm>

namespace quorate::cli {
namespace {

// The program, its threads, the watchers' pages of history and the parts of an upload.
constexpr uint64_t kFixedMemory = 64 << 20;
constexpr uint64_t kLargestCache = 1 << 30;

uint64_t SpareOf(uint64_t bytes) { return std::max(bytes, kMinMemberMemory) - kFixedMemory; }

void Shrink(uint64_t& size, uint64_t most) { size = std::min(size, most); }

void FitLog(uint64_t spare, replica::Options& options) {
  // If one write could fill the log, the log would accept no second write.
  Shrink(options.max_held_log_bytes, std::max(spare / 8, 4 * options.max_request_bytes));
  Shrink(options.log_tail_bytes, options.max_held_log_bytes / 8);
  Shrink(options.max_pending_bytes, options.max_held_log_bytes / 4);
}

}  // namespace

void FitToMemory(bool buffers_given, Config& config) {
  const uint64_t spare = SpareOf(config.memory.target);
  if (!buffers_given) Shrink(config.max_buffer_bytes, spare / 4);
  // Watchers ask for previous values, which in a large Kubernetes are hundreds of megabytes old.
  if (config.memory.target != flags::Memory::kUnlimited) config.record_cache_bytes = kLargestCache;
  Shrink(config.record_cache_bytes, spare / 16);
  Shrink(config.rocks_memory.block_cache_bytes, spare / 64);
  Shrink(config.rocks_memory.write_buffer_bytes, spare / 48);
  // Startup reads a few segments into memory.
  Shrink(config.replica.log_segment_bytes, config.rocks_memory.write_buffer_bytes);
  FitLog(spare, config.replica);

  // These sizes make requests fail, so they follow only a hard limit, and not the target.
  const uint64_t below_limit = SpareOf(config.memory.limit);
  config.replica.max_response_bytes = std::max(below_limit / 4, config.max_buffer_bytes);
  const flags::ClientCounts counts = flags::CountsWithin(below_limit);
  config.max_connections = counts.connections;
  config.replica.max_open_calls = counts.streams;
  config.replica.max_watchers = counts.watchers;
}

}  // namespace quorate::cli

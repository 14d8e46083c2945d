#pragma once

#include <memory>

#include "member/engine/engine.h"

namespace quorate::engine {

// Wraps `engine` with a cache of about `bytes` of the records that were last written or read. The
// results are exactly those of `engine`. RocksDB takes several microseconds to find a record, even
// in memory.
//
// A view uses the cached records that are older than the view, and adds none, so a large read
// evicts nothing. Scans bypass the cache.
std::unique_ptr<Engine> WithCache(std::unique_ptr<Engine> engine, size_t bytes);

}  // namespace quorate::engine

#pragma once

#include <memory>

#include "member/engine/engine.h"

namespace quorate::engine {

// `engine`, with a copy in memory of about `bytes` of the records last written or got. It answers
// exactly as `engine` would. RocksDB takes several microseconds to find a record even in memory.
//
// A view uses the copies that are older than itself, and adds none, so a large read pushes nothing
// out. Scans bypass the cache.
std::unique_ptr<Engine> WithCache(std::unique_ptr<Engine> engine, size_t bytes);

}  // namespace quorate::engine

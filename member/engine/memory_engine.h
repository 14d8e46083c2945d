#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "member/common/base/reserve.h"
#include "member/engine/engine.h"

namespace quorate::engine {

using MemoryContent = std::map<std::string, std::string, std::less<>>;

// What a memory engine asks of a simulated disk.
class MemoryDisk {
 public:
  virtual ~MemoryDisk() = default;
  // The engine's files are about to grow or shrink to `bytes` in all.
  virtual absl::Status Occupy(Reserve::Need need, uint64_t bytes) = 0;
  virtual bool KeepsUp() const = 0;
};

// An engine for simulations. Use it from one thread. It starts from `durable`, and stores there
// what would survive a crash. To simulate a crash, destroy the engine and create another. Without a
// `disk`, space is unlimited.
std::unique_ptr<Engine> MakeMemoryEngine(MemoryContent& durable, MemoryDisk* disk = nullptr);

}  // namespace quorate::engine

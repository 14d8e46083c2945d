#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "member/engine/engine.h"

namespace quorate::engine {

using MemoryContent = std::map<std::string, std::string, std::less<>>;

// An engine for simulations, to be used from one thread. It starts from `durable`, and stores
// there what a crash would leave: destroy the engine and make another to have one.
std::unique_ptr<Engine> MakeMemoryEngine(MemoryContent& durable);

}  // namespace quorate::engine

#pragma once

#include <memory>

#include "member/engine/engine.h"

namespace quorate::engine {

// An engine that starts with the content of `base`, and keeps all that is written to it in memory,
// so that `base` never changes. Nothing is durable, and its content cannot be replaced. Use it from
// one thread. A write copies the earlier ones while a view is open.
std::unique_ptr<Engine> MakeOverlayEngine(std::shared_ptr<const Reader> base);

}  // namespace quorate::engine

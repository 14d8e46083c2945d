#pragma once

#include <cstdint>

namespace quorate {

class Random {
 public:
  virtual ~Random() = default;
  // Never zero, so that it can serve as an id.
  virtual uint64_t Next() = 0;
};

// Unpredictable, and so fit for secrets. Any thread may use it.
class SystemRandom final : public Random {
 public:
  uint64_t Next() override;
};

}  // namespace quorate

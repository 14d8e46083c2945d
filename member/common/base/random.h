#pragma once

#include <cstdint>

namespace quorate {

class Random {
 public:
  virtual ~Random() = default;
  // Never zero, so that it can serve as an id.
  virtual uint64_t Next() = 0;
};

// Cryptographically secure, so it can be used for secrets. Any thread may use it.
class SystemRandom final : public Random {
 public:
  uint64_t Next() override;
};

}  // namespace quorate

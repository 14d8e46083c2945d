#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <random>

#include "member/common/base/clock.h"
#include "member/common/base/random.h"

namespace quorate::machines {

// Randomness that a seed replays exactly, with any standard library.
class SeededRandom final : public Random {
 public:
  explicit SeededRandom(uint64_t seed) : engine_(seed) {}

  uint64_t Next() override { return std::max<uint64_t>(engine_(), 1); }
  int Below(size_t bound) { return static_cast<int>(engine_() % bound); }
  bool Chance(double probability) { return Below(1'000'000) < probability * 1'000'000; }
  Duration Between(Duration least, Duration most) {
    return least + Duration(engine_() % ((most - least).count() + 1));
  }
  auto& Pick(auto& items) { return *std::next(std::begin(items), Below(std::size(items))); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace quorate::machines

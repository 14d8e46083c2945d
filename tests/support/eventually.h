#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace quorate {

// Waits for other threads to make `condition` true. The limit only keeps a broken test from
// hanging, and is far beyond what a busy machine needs.
[[nodiscard]] inline bool Eventually(const std::function<bool()>& condition) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace quorate

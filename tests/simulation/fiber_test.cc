#include "tests/simulation/fiber.h"

#include <gtest/gtest.h>

#include <memory>
#include <optional>

namespace quorate::simulation {
namespace {

TEST(Fiber, RunsOnlyWhileResumedAndIsUnwoundWhenDestroyed) {
  const auto held = std::make_shared<int>(0);
  std::optional<Fiber> fiber;
  fiber.emplace([&] {
    const std::shared_ptr<int> on_its_stack = held;
    while (true) {
      ++*on_its_stack;
      fiber->Suspend();
    }
  });
  EXPECT_EQ(*held, 0);
  fiber->Resume();
  fiber->Resume();
  EXPECT_EQ(held.use_count(), 2);
  fiber.reset();
  EXPECT_EQ(*held, 2);
  EXPECT_EQ(held.use_count(), 1);
}

}  // namespace
}  // namespace quorate::simulation

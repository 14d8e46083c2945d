#include "member/common/base/memory_budget.h"

#include <gtest/gtest.h>

namespace quorate {
namespace {

TEST(MemoryBudget, EachUseStopsAtItsShare) {
  using enum MemoryBudget::Use;
  for (const auto& [use, share] : {std::pair(kLargeResponses, 400), std::pair(kStreams, 500),
                                   std::pair(kLargeRequests, 600), std::pair(kOrdinary, 800)}) {
    const auto budget = std::make_shared<MemoryBudget>(800);
    const MemoryReservation first(budget, share / 4), second(budget, share / 4),
        third(budget, share / 4);
    EXPECT_TRUE(budget->HasRoom(use, share / 4));
    EXPECT_FALSE(budget->TakeShortage());
    EXPECT_FALSE(budget->HasRoom(use, share / 4 + 1));
    EXPECT_TRUE(budget->TakeShortage());
  }
}

TEST(MemoryBudget, OneResponseAtATimeMayExceedTheBudget) {
  constexpr size_t kEighth = 1 << 20;
  const auto budget = std::make_shared<MemoryBudget>(8 * kEighth);
  MemoryReservation reservation(budget, kEighth + 1);
  EXPECT_FALSE(budget->HasRoomForResponse(100 * kEighth));
  reservation.Set(kEighth);
  EXPECT_TRUE(budget->HasRoomForResponse(100 * kEighth));
  reservation.Set(100 * kEighth);
  EXPECT_FALSE(budget->HasRoomForResponse(100 * kEighth));
  EXPECT_TRUE(budget->HasRoomForResponse(kEighth));
}

}  // namespace
}  // namespace quorate

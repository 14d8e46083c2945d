#include "member/past/time_cut.h"

#include <gtest/gtest.h>

#include <vector>

namespace quorate::past {
namespace {

constexpr std::optional<uint64_t> kUnknown;

// The changes have the revisions from `first` on.
absl::StatusOr<store::Revision> CutAt(uint64_t time_ms, store::Revision compacted,
                                      store::Revision first,
                                      const std::vector<std::optional<uint64_t>>& times) {
  TimeCut cut(time_ms, compacted);
  for (const auto& time : times) cut.Add(first++, time);
  return cut.Result();
}

TEST(TimeCutTest, FindsTheLastRevisionAtOrBeforeTheTime) {
  EXPECT_EQ(*CutAt(9, -1, 2, {10, 20, 20, 30}), 1);
  EXPECT_EQ(*CutAt(20, -1, 2, {10, 20, 20, 30}), 4);
  EXPECT_EQ(*CutAt(99, -1, 2, {10, 20, 20, 30}), 5);
  EXPECT_EQ(*CutAt(10, 7, 7, {10, 20}), 7);
}

TEST(TimeCutTest, DoesNotGuessAtWhatIsCompactedOrHasNoTime) {
  EXPECT_TRUE(absl::IsOutOfRange(CutAt(9, 7, 7, {10, 20}).status()));
  EXPECT_TRUE(absl::IsOutOfRange(CutAt(9, 7, 8, {}).status()));
  EXPECT_TRUE(absl::IsOutOfRange(CutAt(9, -1, 2, {kUnknown, 10}).status()));
  EXPECT_TRUE(absl::IsOutOfRange(CutAt(15, -1, 2, {10, kUnknown, 20}).status()));
  EXPECT_EQ(*CutAt(15, -1, 2, {kUnknown, 10, 20, kUnknown}), 3);
}

TEST(TimeCutTest, RefusesOnlyTheTimesThatTheClockPassedTwice) {
  const std::vector<std::optional<uint64_t>> times = {10, 30, 20, 40};
  EXPECT_EQ(*CutAt(19, -1, 2, times), 2);
  EXPECT_TRUE(absl::IsFailedPrecondition(CutAt(20, -1, 2, times).status()));
  EXPECT_TRUE(absl::IsFailedPrecondition(CutAt(29, -1, 2, times).status()));
  EXPECT_EQ(*CutAt(30, -1, 2, times), 4);
}

}  // namespace
}  // namespace quorate::past

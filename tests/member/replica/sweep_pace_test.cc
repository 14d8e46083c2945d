#include "member/replica/space/sweep_pace.h"

#include <gmock/gmock.h>

namespace quorate::replica {
namespace {

// Runs a second in which each turn takes 200 µs, and returns the percentage with a sweep.
int64_t SweptPercent(SweepPace pace, bool entries_wait, bool urgent) {
  constexpr Duration kTurn = std::chrono::microseconds(200);
  constexpr int kTurns = 5000;
  int swept = 0;
  for (int i = 0; i < kTurns; ++i) {
    const Instant now = Instant() + i * kTurn;
    const SweepPace::Turn turn = pace.Next(now, entries_wait, urgent);
    EXPECT_TRUE(turn.apply || turn.sweep);
    pace.OnTurn(turn, now, now + kTurn);
    swept += turn.sweep ? 1 : 0;
  }
  return 100 * swept / kTurns;
}

TEST(SweepPace, YieldsToWritesUnlessItIsUrgentOrBehind) {
  SweepPace pace;
  EXPECT_EQ(SweptPercent(pace, /*entries_wait=*/true, /*urgent=*/false), 5);
  EXPECT_EQ(SweptPercent(pace, /*entries_wait=*/false, /*urgent=*/false), 100);
  EXPECT_EQ(SweptPercent(pace, /*entries_wait=*/true, /*urgent=*/true), 100);
  pace.SetBehind(true);
  EXPECT_EQ(SweptPercent(pace, /*entries_wait=*/true, /*urgent=*/false), 100);
}

TEST(SweepPace, OneWriteStopsALongSweepOnlyBriefly) {
  SweepPace pace;
  const Instant end = Instant() + std::chrono::minutes(1);
  pace.OnTurn({.sweep = true}, Instant(), end);
  EXPECT_TRUE(pace.Next(end, /*entries_wait=*/true, /*urgent=*/false).apply);
  pace.OnTurn({.apply = true}, end, end);
  EXPECT_FALSE(pace.Next(end, /*entries_wait=*/false, /*urgent=*/false).sweep);
  const Instant later = end + std::chrono::milliseconds(50);
  EXPECT_TRUE(pace.Next(later, /*entries_wait=*/false, /*urgent=*/false).sweep);
}

}  // namespace
}  // namespace quorate::replica

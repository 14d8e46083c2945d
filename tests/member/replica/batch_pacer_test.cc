#include "member/replica/leader/batch_pacer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <vector>

namespace quorate::replica {
namespace {

using namespace std::chrono_literals;

// One second of a leader that commits each batch in 400 µs.
struct PacedLeader {
  static constexpr Duration kCommitTime = 400us;
  static constexpr Duration kStep = 10us;

  // A caller who `returns` writes again soon after the commit.
  void Run(std::multiset<Instant> arrivals, bool returns) {
    BatchPacer pacer;
    std::vector<Instant> waiting;
    Instant committed;
    for (Instant now; now < Instant(1s); now += kStep) {
      while (!arrivals.empty() && *arrivals.begin() <= now) {
        waiting.push_back(arrivals.extract(arrivals.begin()).value());
      }
      if (waiting.empty() || pacer.HoldUntil(now, waiting.size(), now < committed)) continue;
      ++batches;
      committed = now + kCommitTime;
      longest_wait = std::max(longest_wait, now - waiting.front());
      for (Instant next = committed; !waiting.empty(); waiting.pop_back()) {
        ++writes;
        if (returns) arrivals.insert(next += 2 * kStep);
      }
    }
  }

  int batches = 0;
  int writes = 0;
  Duration longest_wait{};
};

std::multiset<Instant> Arrivals(int count, Duration gap) {
  std::multiset<Instant> arrivals;
  for (int i = 0; i < count; ++i) arrivals.insert(Instant(i * gap));
  return arrivals;
}

TEST(BatchPacer, ASteadyStreamSharesBatches) {
  PacedLeader leader;
  leader.Run(Arrivals(5000, 200us), /*returns=*/false);
  EXPECT_LT(leader.batches, 520);
  EXPECT_GT(leader.writes, 4980);
  EXPECT_LE(leader.longest_wait, BatchPacer::kInterval);
}

TEST(BatchPacer, OneCallerNeverWaits) {
  PacedLeader leader;
  leader.Run(Arrivals(1, {}), /*returns=*/true);
  EXPECT_GT(leader.writes, 2000);
  EXPECT_EQ(leader.longest_wait, Duration{});
}

TEST(BatchPacer, AFewCallersWhoWaitForTheirWritesAreHardlySlowed) {
  constexpr int kCallers = 8;
  PacedLeader leader;
  leader.Run(Arrivals(kCallers, 50us), /*returns=*/true);
  EXPECT_GT(leader.writes,
            kCallers * (1s / (PacedLeader::kCommitTime + 2 * PacedLeader::kStep)) * 9 / 10);
}

TEST(BatchPacer, AFullBatchIsNotHeld) {
  BatchPacer pacer;
  const Instant now(1s);
  EXPECT_FALSE(pacer.HoldUntil(now, 1, /*overlapping=*/true));
  EXPECT_EQ(pacer.HoldUntil(now, BatchPacer::kFullBatch - 1, true), now + BatchPacer::kInterval);
  EXPECT_FALSE(pacer.HoldUntil(now, BatchPacer::kFullBatch, true));
}

}  // namespace
}  // namespace quorate::replica

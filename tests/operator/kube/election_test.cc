#include "operator/kube/election.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace quorate::kube {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart(1000s);

LeaseView HeldBy(const char* holder, const char* version) { return {holder, 15s, version}; }

TEST(Election, AFreeLeaseOrOurOwnIsAcquiredImmediately) {
  EXPECT_TRUE(Election("me", {}).ShouldAcquire(std::nullopt, kStart));
  EXPECT_TRUE(Election("me", {}).ShouldAcquire(HeldBy("", "1"), kStart));
  EXPECT_TRUE(Election("me", {}).ShouldAcquire(HeldBy("me", "1"), kStart));
}

TEST(Election, AnotherHoldersLeaseRunsFromTheLastChangeThatWeSaw) {
  Election election("me", {});
  EXPECT_FALSE(election.ShouldAcquire(HeldBy("rival", "1"), kStart));
  EXPECT_FALSE(election.ShouldAcquire(HeldBy("rival", "2"), kStart + 1h));
  EXPECT_FALSE(election.ShouldAcquire(HeldBy("rival", "2"), kStart + 1h + 14s));
  EXPECT_TRUE(election.ShouldAcquire(HeldBy("rival", "2"), kStart + 1h + 15s));
}

TEST(Election, AnotherHolderGetsTheDurationThatItDeclared) {
  Election election("me", {});
  EXPECT_FALSE(election.ShouldAcquire(LeaseView{"rival", 60s, "1"}, kStart));
  EXPECT_FALSE(election.ShouldAcquire(LeaseView{"rival", 60s, "1"}, kStart + 59s));
  EXPECT_FALSE(election.ShouldAcquire(LeaseView{"rival", 0s, "2"}, kStart + 60s));
  EXPECT_TRUE(election.ShouldAcquire(LeaseView{"rival", 0s, "2"}, kStart + 75s));
}

TEST(Election, DeletingTheLeaseDoesNotCutItsHoldersTimeShort) {
  Election election("me", {});
  EXPECT_FALSE(election.ShouldAcquire(HeldBy("rival", "1"), kStart));
  EXPECT_FALSE(election.ShouldAcquire(std::nullopt, kStart + 14s));
  EXPECT_FALSE(election.ShouldAcquire(std::nullopt, kStart + 28s));
  EXPECT_TRUE(election.ShouldAcquire(std::nullopt, kStart + 29s));
}

TEST(Election, LeadershipEndsAtTheDeadlineOrOnSeeingAnotherHolder) {
  Election election("me", {});
  EXPECT_FALSE(election.Leads(kStart));
  election.Acquired(kStart);
  EXPECT_TRUE(election.Leads(kStart + 9s));
  EXPECT_FALSE(election.Leads(kStart + 10s));
  EXPECT_FALSE(election.ShouldAcquire(HeldBy("rival", "2"), kStart + 1s));
  EXPECT_FALSE(election.Leads(kStart + 1s));
}

// A candidate whose clock has an offset of its own, and who may be paused between any two steps.
struct Candidate {
  enum class Next { kRead, kDecide, kWrite, kLearn };

  void Step(LeaseView& lease, Instant true_time) {
    const Instant now = true_time + offset;
    if (next == Next::kRead) {
      read = lease;
      next = Next::kDecide;
    } else if (next == Next::kDecide) {
      sent_at = now;
      next = election.ShouldAcquire(read, now) ? Next::kWrite : Next::kRead;
    } else if (next == Next::kWrite && lease.version == read.version) {
      lease = {name, 15s, std::to_string(std::stoi(lease.version) + 1)};
      next = Next::kLearn;
    } else {
      if (next == Next::kLearn) election.Acquired(sent_at);
      next = Next::kRead;
    }
  }

  std::string name;
  Duration offset;
  Election election{name, {}};
  Next next = Next::kRead;
  LeaseView read;
  Instant sent_at;
  Instant paused_until;
};

TEST(Election, NeverHasTwoLeadersUnderPausesAndSkewedClocks) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector<Candidate> candidates = {{"a", 0h}, {"b", 5h}, {"c", -7min}};
    LeaseView lease = HeldBy("", "1");
    int leader_changes = 0;
    for (Instant now = kStart; now < kStart + 30min; now += 200ms) {
      Candidate& candidate = candidates[random() % candidates.size()];
      const std::string holder = lease.holder;
      if (now >= candidate.paused_until) candidate.Step(lease, now);
      if (random() % 50 == 0) candidate.paused_until = now + 1s * (random() % 40);
      if (lease.holder != holder) ++leader_changes;
      const auto leads = [&](const Candidate& c) { return c.election.Leads(now + c.offset); };
      ASSERT_LE(std::ranges::count_if(candidates, leads), 1) << "seed " << seed;
    }
    EXPECT_GT(leader_changes, 5) << "seed " << seed;
  }
}

}  // namespace
}  // namespace quorate::kube

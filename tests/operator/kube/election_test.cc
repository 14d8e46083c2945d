#include "operator/kube/election.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace quorate::kube {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart(1000s);

LeaseView Held(const char* holder, const char* version) { return {holder, 15s, version}; }

TEST(Election, AFreeLeaseOrOurOwnIsPvcedAtOnce) {
  EXPECT_TRUE(Election("me", {}).ShouldPvc(std::nullopt, kStart));
  EXPECT_TRUE(Election("me", {}).ShouldPvc(Held("", "1"), kStart));
  EXPECT_TRUE(Election("me", {}).ShouldPvc(Held("me", "1"), kStart));
}

TEST(Election, ARivalsLeaseRunsFromTheLastChangeThatWeSaw) {
  Election election("me", {});
  EXPECT_FALSE(election.ShouldPvc(Held("rival", "1"), kStart));
  EXPECT_FALSE(election.ShouldPvc(Held("rival", "2"), kStart + 1h));
  EXPECT_FALSE(election.ShouldPvc(Held("rival", "2"), kStart + 1h + 14s));
  EXPECT_TRUE(election.ShouldPvc(Held("rival", "2"), kStart + 1h + 15s));
}

TEST(Election, ARivalIsGivenTheDurationThatItDeclared) {
  Election election("me", {});
  EXPECT_FALSE(election.ShouldPvc(LeaseView{"rival", 60s, "1"}, kStart));
  EXPECT_FALSE(election.ShouldPvc(LeaseView{"rival", 60s, "1"}, kStart + 59s));
  EXPECT_FALSE(election.ShouldPvc(LeaseView{"rival", 0s, "2"}, kStart + 60s));
  EXPECT_TRUE(election.ShouldPvc(LeaseView{"rival", 0s, "2"}, kStart + 75s));
}

TEST(Election, DeletingTheLeaseDoesNotCutItsHoldersTimeShort) {
  Election election("me", {});
  EXPECT_FALSE(election.ShouldPvc(Held("rival", "1"), kStart));
  EXPECT_FALSE(election.ShouldPvc(std::nullopt, kStart + 14s));
  EXPECT_FALSE(election.ShouldPvc(std::nullopt, kStart + 28s));
  EXPECT_TRUE(election.ShouldPvc(std::nullopt, kStart + 29s));
}

TEST(Election, LeadershipEndsAtTheDeadlineOrAtTheSightOfARival) {
  Election election("me", {});
  EXPECT_FALSE(election.Leads(kStart));
  election.Claimed(kStart);
  EXPECT_TRUE(election.Leads(kStart + 9s));
  EXPECT_FALSE(election.Leads(kStart + 10s));
  EXPECT_FALSE(election.ShouldPvc(Held("rival", "2"), kStart + 1s));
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
      next = election.ShouldPvc(read, now) ? Next::kWrite : Next::kRead;
    } else if (next == Next::kWrite && lease.version == read.version) {
      lease = {name, 15s, std::to_string(std::stoi(lease.version) + 1)};
      next = Next::kLearn;
    } else {
      if (next == Next::kLearn) election.Claimed(sent_at);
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
    LeaseView lease = Held("", "1");
    int handovers = 0;
    for (Instant now = kStart; now < kStart + 30min; now += 200ms) {
      Candidate& candidate = candidates[random() % candidates.size()];
      const std::string holder = lease.holder;
      if (now >= candidate.paused_until) candidate.Step(lease, now);
      if (random() % 50 == 0) candidate.paused_until = now + 1s * (random() % 40);
      if (lease.holder != holder) ++handovers;
      const auto leads = [&](const Candidate& c) { return c.election.Leads(now + c.offset); };
      ASSERT_LE(std::ranges::count_if(candidates, leads), 1) << "seed " << seed;
    }
    EXPECT_GT(handovers, 5) << "seed " << seed;
  }
}

}  // namespace
}  // namespace quorate::kube

#include "member/requests/fair_shares.h"

#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "tests/member/service/three_members.h"
#include "tests/support/matchers.h"

namespace quorate::service {
namespace {

using requests::FairShares;
using namespace std::chrono_literals;

const Instant kStart = Instant() + 1h;

int TakeAll(FairShares& shares, const FairShares::Request& request, Instant now = kStart) {
  int taken = 0;
  while (taken < 100'000 && shares.Begin(request, now).ok()) ++taken;
  return taken;
}

TEST(FairSharesTest, OneUserNeverTakesAllOfAQueue) {
  FairShares calls(1 << 30);
  EXPECT_NEAR(TakeAll(calls, {.user = "flood"}), 0.8 * FairShares::kCallsAlone, 2);
  EXPECT_GT(TakeAll(calls, {.user = "next"}), 100);
  EXPECT_EQ(TakeAll(calls, {.user = "root"}), 100'000);

  FairShares bytes(1000);
  EXPECT_EQ(TakeAll(bytes, {.user = "flood", .bytes = 10}), 80);
  EXPECT_EQ(TakeAll(bytes, {.user = "next", .bytes = 10}), 16);
  EXPECT_EQ(TakeAll(bytes, {.user = "large", .bytes = 5000}), 1);
}

TEST(FairSharesTest, UsersWhoFloodUnequallyAreServedEqually) {
  FairShares shares(10'000);
  std::deque<std::pair<std::string, FairShares::Account*>> queue;
  std::map<std::string, int> served;
  for (int round = 0; round < 50'000; ++round) {
    for (const char* user : {"a", "a", "a", "a", "a", "a", "b"}) {
      const auto account = shares.Begin({.user = user, .bytes = 10}, kStart);
      if (account.ok()) queue.emplace_back(user, *account);
    }
    if (round >= 25'000) ++served[queue.front().first];
    shares.End(*queue.front().second, 10);
    queue.pop_front();
  }
  EXPECT_NEAR(served["a"], served["b"], 500);
}

TEST(FairSharesTest, ARateAllowsOneSecondsWorthAtOnceAndAsManyDeletes) {
  FairShares shares(1 << 30);
  EXPECT_EQ(TakeAll(shares, {.user = "a", .rate = 50}), 50);
  EXPECT_EQ(TakeAll(shares, {.user = "a", .rate = 50, .deletes = true}), 50);
  EXPECT_EQ(TakeAll(shares, {.user = "a", .rate = 50}, kStart + 100ms), 5);
  EXPECT_EQ(TakeAll(shares, {.user = "a", .rate = 50}, kStart + 1h), 50);
}

TEST(FairSharesTest, UsersTakeTurnsInTheAdmissionQueue) {
  using User = replica::AdmissionQueue::User;
  ThreeMembers members;
  const auto budget = members.replica(1).environment().buffers;
  std::string order;
  {
    const auto quarter = [&] { return MemoryReservation(budget, budget->limit() / 4 + 1); };
    const MemoryReservation all[] = {quarter(), quarter(), quarter(), quarter()};
    for (const char user : std::string("aaaabbc")) {
      members.replica(1).admission_queue().Add(static_cast<User>(user), 0,
                                               [&order, user](const absl::Status& status) {
                                                 EXPECT_OK(status);
                                                 order += user;
                                               });
    }
  }
  members.replica(1).admission_queue().Advance();
  EXPECT_EQ(order, "abcabaa");
}

}  // namespace
}  // namespace quorate::service

#include "member/follow/stragglers.h"

#include <gmock/gmock.h>

namespace quorate::follow {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class StragglersTest : public testing::Test {
 protected:
  void SeeLease(int64_t granted, int64_t remaining, uint64_t term = 1) {
    stragglers_.OnLease({0xab, granted, remaining, term, now_}, now_);
  }
  std::vector<std::string> After(Duration pause) { return stragglers_.Describe(now_ += pause); }

  Instant now_{1h};
  Stragglers stragglers_{15s, now_ - 15s};
};

TEST_F(StragglersTest, AWriteIsClaimedBeforeOrAfterItArrives) {
  stragglers_.OnClaim(2);
  stragglers_.OnWrite(2, "a", now_);
  stragglers_.OnWrite(3, "b", now_);
  EXPECT_TRUE(stragglers_.Undecided(now_, now_));
  stragglers_.OnClaim(3);
  EXPECT_FALSE(stragglers_.Undecided(now_, now_));
  EXPECT_THAT(After(3s), IsEmpty());
}

TEST_F(StragglersTest, AnUnclaimedWriteIsNamedUntilTheQuietTimeHasPassed) {
  stragglers_.OnWrite(2, "a\n", now_);
  EXPECT_THAT(After(2s), ElementsAre("the key \"a\\n\" was written 2 s ago"));
  EXPECT_THAT(After(14s), testing::SizeIs(1));
  EXPECT_THAT(After(1s), IsEmpty());
}

TEST_F(StragglersTest, NothingIsDecidedUntilItHasWatchedForTheQuietTime) {
  stragglers_.Restart(now_);
  EXPECT_TRUE(stragglers_.Undecided(now_, now_ + 14s));
  EXPECT_FALSE(stragglers_.Undecided(now_, now_ + 15s));
}

TEST_F(StragglersTest, ALongLeaseThatIsNeverRenewedStopsCounting) {
  SeeLease(3600, 3590);
  EXPECT_THAT(After(2s), ElementsAre(HasSubstr("lease 00000000000000ab")));
  EXPECT_THAT(After(60s), IsEmpty());
}

TEST_F(StragglersTest, ALongLeaseThatWasRenewedCountsUntilTheStandbyRenewsIt) {
  SeeLease(3600, 2400);
  EXPECT_THAT(After(2s), IsEmpty());
  SeeLease(3600, 3599);
  EXPECT_THAT(After(1000s), testing::SizeIs(1));
  stragglers_.OnLeaseClaim(0xab, now_);
  SeeLease(3600, 3599);
  EXPECT_THAT(After(3s), IsEmpty());
}

TEST_F(StragglersTest, AnElectionAtTheSourceIsNoRenewal) {
  SeeLease(3600, 2400);
  SeeLease(3600, 3601, /*term=*/2);
  EXPECT_THAT(After(70s), IsEmpty());
}

}  // namespace
}  // namespace quorate::follow

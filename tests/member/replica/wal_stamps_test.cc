#include "member/replica/wal_stamps.h"

#include <gtest/gtest.h>

namespace quorate::replica {
namespace {

constexpr WalStamp kWithData{Incarnation{7}, /*count=*/5, /*run=*/1};

TEST(WalStamp, ALogMayBeAheadAfterACrashBetweenTheTwoWrites) {
  EXPECT_TRUE(kWithData.Continues(kWithData));
  EXPECT_TRUE((WalStamp{kWithData.owner, 6, 1}.Continues(kWithData)));
  EXPECT_TRUE(kWithData.FirstOfNextRun(2).Continues(kWithData));
}

TEST(WalStamp, NoOlderLogAndNoLogOfAnotherRunContinuesTheData) {
  const WalStamp older{kWithData.owner, 4, 1};
  EXPECT_FALSE(older.Continues(kWithData));
  EXPECT_FALSE(older.FirstOfNextRun(2).Continues(kWithData));
  EXPECT_FALSE(older.FirstOfNextRun(2).FirstOfNextRun(3).Continues(kWithData));
  EXPECT_FALSE((WalStamp{kWithData.owner, 6, 2}.Continues(kWithData)));
}

}  // namespace
}  // namespace quorate::replica

#include <gtest/gtest.h>

#include "member/common/base/log.h"
#include "member/common/base/quote.h"
#include "tests/fuzz/targets.h"

namespace quorate::fuzz {
namespace {

// A target whose seeds no longer match its format would have all input rejected early, and find
// nothing.
TEST(FuzzTargets, AcceptTheirSeedsAndRejectNoise) {
  SetLogLevel(LogLevel::kOff);
  for (const Target& target : Targets()) {
    SCOPED_TRACE(target.name);
    const Inputs seeds = target.seeds();
    EXPECT_FALSE(seeds.empty());
    for (const std::string& seed : seeds) EXPECT_TRUE(target.run(seed)) << Quoted(seed);
    EXPECT_FALSE(target.run("\xff noise \xff"));
  }
}

}  // namespace
}  // namespace quorate::fuzz

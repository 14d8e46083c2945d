#include <gtest/gtest.h>

#include "member/common/base/log.h"
#include "member/common/base/quote.h"
#include "tests/fuzz/targets.h"

namespace quorate::fuzz {
namespace {

// A target that has fallen behind its format would be turned away at the door, and find nothing.
TEST(FuzzTargets, GetTheirSeedsThroughAndNoiseRefused) {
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

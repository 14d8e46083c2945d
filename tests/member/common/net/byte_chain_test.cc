#include "member/common/net/byte_chain.h"

#include <gtest/gtest.h>

#include <random>

namespace quorate::net {
namespace {

TEST(ByteChain, GivesBackItsBytesInOrderAndFreesWhatIsTaken) {
  std::mt19937 random(1);
  ByteChain chain;
  std::string pushed;
  std::string taken;
  for (int i = 0; i < 5000; ++i) {
    if (random() % 4 != 0) {
      const std::string bytes(random() % 100, static_cast<char>(i));
      pushed += bytes;
      chain.Push(bytes);
    } else {
      chain.MoveTo(taken, random() % (chain.size() + 1));
    }
    ASSERT_EQ(chain.size(), pushed.size() - taken.size());
    ASSERT_GE(chain.memory(), chain.size());
  }
  chain.MoveTo(taken, chain.size());
  EXPECT_TRUE(taken == pushed);
  EXPECT_EQ(chain.memory(), 0);
}

}  // namespace
}  // namespace quorate::net

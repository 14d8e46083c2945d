#include "member/common/base/escape.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "member/common/base/utf8.h"

namespace quorate {
namespace {

TEST(Escape, OnlyWhatCouldMisleadIsChanged) {
  EXPECT_EQ(EscapedIfOdd("/a/b-c:d@e.f"), "/a/b-c:d@e.f");
  EXPECT_EQ(EscapedIfOdd(""), R"("")");
  EXPECT_EQ(EscapedIfOdd("(all)"), R"x("(all)")x");
  EXPECT_EQ(Escaped("é \"\n"), R"("é \"\n")");
  EXPECT_EQ(Escaped("\xc2\x9b"), R"("\u009b")");
  EXPECT_EQ(Escaped("\\x9b"), R"("\\x9b")");
  EXPECT_EQ(Escaped("\xff"), R"("\xff")");
}

TEST(Escape, AnyBytesBecomeOneLineOfText) {
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    std::string bytes(random() % 5, ' ');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string text = Escaped(bytes);
    ASSERT_TRUE(IsUtf8(text)) << i;
    ASSERT_TRUE(std::ranges::none_of(text, [](unsigned char byte) { return byte < ' '; })) << i;
  }
}

}  // namespace
}  // namespace quorate

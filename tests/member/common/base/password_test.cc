#include "member/common/base/password.h"

#include <gtest/gtest.h>

#include "tests/support/matchers.h"

namespace quorate {
namespace {

TEST(Password, MatchesOnlyItself) {
  const std::string hash = HashPassword("secret", 4, {1, 2}).value();
  EXPECT_THAT(hash, testing::StartsWith("$2a$04$"));
  EXPECT_TRUE(PasswordMatches("secret", hash));
  EXPECT_FALSE(PasswordMatches("secreT", hash));
  EXPECT_FALSE(PasswordMatches(std::string("secret\0tail", 11), hash));
}

TEST(Password, NothingMatchesAMalformedOrMissingHash) {
  for (const char* hash : {"", "*0", "$2a$", "abJnggxhB/yWI"}) {
    EXPECT_FALSE(PasswordMatches("", hash)) << hash;
    EXPECT_FALSE(PasswordMatches("password", hash)) << hash;
  }
}

TEST(Password, IsRefusedIfBcryptWouldTruncateIt) {
  EXPECT_OK(HashPassword(std::string(72, 'x'), 4, {1, 2}));
  EXPECT_THAT(HashPassword(std::string(73, 'x'), 4, {1, 2}),
              Fails(absl::StatusCode::kUnknown, "exceeds 72 bytes"));
  EXPECT_THAT(HashPassword(std::string("a\0b", 3), 4, {1, 2}),
              Fails(absl::StatusCode::kInvalidArgument, "zero byte"));
}

}  // namespace
}  // namespace quorate

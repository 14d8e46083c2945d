#include "member/common/rpc/call.h"

#include <gtest/gtest.h>

#include "tests/support/matchers.h"

namespace quorate::rpc {
namespace {

TEST(Call, TheErrorForAResponseOverTheLimitSaysThatWritesTookEffect) {
  constexpr size_t kTwoGiB = size_t{1} << 31;
  EXPECT_EQ(CheckResponseSize(kTwoGiB - 1), absl::OkStatus());
  EXPECT_THAT(CheckResponseSize(kTwoGiB),
              Fails(absl::StatusCode::kResourceExhausted, "any writes in the request took effect"));
}

}  // namespace
}  // namespace quorate::rpc

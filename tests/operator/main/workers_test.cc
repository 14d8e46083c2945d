#include "operator/main/workers.h"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>

#include "member/common/base/check.h"
#include "tests/support/eventually.h"

namespace quorate::main {
namespace {

TEST(Workers, RestartAClusterThatThrowsOrFailsACheckAndKeepServingTheOthers) {
  std::atomic<int> broken_starts = 0;
  std::atomic<int> healthy_starts = 0;
  std::atomic<bool> recovered = false;
  const Workers::Start start = [&](const kube::Key& key, const auto&...) -> Workers::Pass {
    const int attempt = key.name == "broken" ? ++broken_starts : 0;
    if (attempt == 0) ++healthy_starts;
    if (attempt == 1) throw std::runtime_error("cannot start");
    return [&recovered, attempt]() -> Duration {
      QUORATE_CHECK(attempt != 2, "a bug that this cluster triggers");
      if (attempt > 2) recovered = true;
      return std::chrono::hours(1);
    };
  };
  Workers workers;
  workers.Sync({{{"shop", "broken"}, "1"}, {{"shop", "healthy"}, "2"}}, start);
  EXPECT_TRUE(Eventually([&] { return recovered && healthy_starts > 0; }));
  EXPECT_EQ(broken_starts, 3);
  EXPECT_EQ(healthy_starts, 1);
}

}  // namespace

}  // namespace quorate::main

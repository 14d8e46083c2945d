#include "operator/io/concurrency_limiter.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

namespace quorate::main {
namespace {

TEST(ConcurrencyLimiter, RunsAllWorkButOnlySomeAtOnce) {
  io::ConcurrencyLimiter limiter(/*slots=*/3, std::chrono::hours(1));
  std::atomic<int> working = 0;
  std::atomic<int> done = 0;
  const auto work = [&] {
    EXPECT_LE(++working, 3);
    std::this_thread::yield();
    --working;
    ++done;
  };
  std::vector<std::jthread> threads(20);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 10; ++i) limiter.Run({}, work);
    });
  }
  threads.clear();
  EXPECT_EQ(done, 200);
}

TEST(ConcurrencyLimiter, WorkThatHangsBlocksNoOtherWork) {
  io::ConcurrencyLimiter limiter(/*slots=*/1, std::chrono::milliseconds(5));
  std::latch all_at_work(4);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { limiter.Run({}, [&] { all_at_work.arrive_and_wait(); }); });
  }
  threads.clear();
  EXPECT_TRUE(all_at_work.try_wait());
}

TEST(ConcurrencyLimiter, AStopEndsTheWait) {
  io::ConcurrencyLimiter limiter(/*slots=*/1, std::chrono::hours(1));
  limiter.Run({}, [&] {
    const std::jthread stopped([&](const std::stop_token& stop) {
      limiter.Run(stop, [] { ADD_FAILURE() << "it had no slot"; });
    });
  });
}

}  // namespace
}  // namespace quorate::main

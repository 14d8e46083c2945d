#include "member/common/net/event_loop.h"

#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <string>
#include <vector>

#include "member/common/net/address.h"
#include "tests/support/matchers.h"

namespace quorate::net {
namespace {

using std::chrono::hours;
using std::chrono::milliseconds;
using testing::ElementsAre;

TEST(EventLoop, EndsATurnBeforeItRunsWhatTheTurnDeferred) {
  EventLoop loop;
  std::vector<std::string> order;
  loop.AtEndOfTurn([&] { order.emplace_back("flush"); });
  loop.Defer([&] {
    order.emplace_back("first");
    loop.Defer([&] {
      order.emplace_back("next turn");
      loop.Stop();
    });
  });
  loop.Defer([&] { order.emplace_back("second"); });
  loop.Run();
  EXPECT_THAT(order, ElementsAre("first", "second", "flush", "next turn"));
}

TEST(EventLoop, ATaskThatKeepsDeferringItselfStarvesNothing) {
  EventLoop loop;
  std::function<void()> spin = [&] { loop.Defer([&] { spin(); }); };
  spin();
  bool fired = false;
  loop.After(milliseconds(1), [&] {
    fired = true;
    loop.Stop();
  });
  loop.Run();
  EXPECT_TRUE(fired);
}

TEST(EventLoop, AWorkerQueueKeepsItsOrderAndBlocksNoOther) {
  EventLoop loop;
  std::promise<void> release;
  std::vector<std::string> order;
  loop.Offload(
      WorkerQueue::kLog, [&] { release.get_future().wait(); }, [&] { order.emplace_back("slow"); });
  loop.Offload(
      WorkerQueue::kLog, [] {},
      [&] {
        order.emplace_back("behind it");
        loop.Stop();
      });
  loop.Offload(
      WorkerQueue::kReads, [] {},
      [&] {
        order.emplace_back("other queue");
        release.set_value();
      });
  loop.Run();
  EXPECT_THAT(order, ElementsAre("other queue", "slow", "behind it"));
}

TEST(EventLoop, FinishesBegunWorkAndDestroysTheOtherTasksWhenItEnds) {
  EventLoop loop;
  const auto held = std::make_shared<int>();
  std::atomic<bool> finished = false;
  const auto work = [&] {
    loop.Post([&] { loop.Stop(); });
    std::this_thread::sleep_for(milliseconds(20));
    finished = true;
  };
  loop.Offload(WorkerQueue::kLog, work, [held] {});
  loop.After(hours(1), [held] { ADD_FAILURE(); });
  loop.Run();
  EXPECT_TRUE(finished);
  EXPECT_EQ(held.use_count(), 1);
}

TEST(EventLoop, StuckDetachedWorkBlocksNeitherALookupNorShutdown) {
  std::promise<void> release;
  absl::StatusOr<std::vector<Address>> found;
  {
    EventLoop loop;
    loop.OffloadDetached([stuck = release.get_future()] { stuck.wait(); }, [] { ADD_FAILURE(); });
    Resolve(loop, {.host = "localhost", .port = 2380},
            [&](absl::StatusOr<std::vector<Address>> addresses) {
              found = std::move(addresses);
              loop.Stop();
            });
    loop.Run();
  }
  release.set_value();
  ASSERT_OK(found);
  EXPECT_THAT(*found, testing::Contains(*Address::Parse("127.0.0.1", 2380)));
}

}  // namespace
}  // namespace quorate::net

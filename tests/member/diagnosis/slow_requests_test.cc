#include "member/diagnosis/slow_requests.h"

#include <gmock/gmock.h>

namespace quorate::diagnosis {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kPutPath = "/etcdserverpb.KV/Put";

TEST(SlowRequests, TheLowerThresholdIsForReadsAndForApplying) {
  const SlowRequests slow({});
  EXPECT_FALSE(slow.IsSlow({.path = kPutPath, .handling = 300ms}));
  EXPECT_TRUE(slow.IsSlow({.path = kPutPath, .handling = 301ms}));
  EXPECT_TRUE(slow.IsSlow({.path = kPutPath, .handling = 1ms, .sending = 300ms}));
  EXPECT_TRUE(slow.IsSlow({.path = kPutPath, .handling = 200ms, .phases = {.apply = 101ms}}));
  EXPECT_FALSE(slow.IsSlow({.path = "/etcdserverpb.KV/Range", .handling = 100ms}));
  EXPECT_TRUE(slow.IsSlow({.path = "/etcdserverpb.KV/Range", .handling = 101ms}));
}

TEST(SlowRequests, ThePhasesAddUpToTheRequestsTime) {
  SlowRequests slow({});
  slow.Add({}, {.path = kPutPath, .handling = 1s, .phases = {.quorum = 300ms, .disk = 100ms}}, {},
           {});
  EXPECT_EQ(slow.last().back().queue_us(), 600'000);
  slow.Add({}, {.path = kPutPath, .handling = 1s, .phases = {.quorum = 950ms, .disk = 100ms}}, {},
           {});
  EXPECT_EQ(slow.last().back().quorum_us(), 900'000);
  EXPECT_EQ(slow.last().back().queue_us(), 0);
}

TEST(SlowRequests, AFloodIsCountedButNotLogged) {
  SlowRequests slow({});
  const Instant start{1h};
  int logged = 0;
  for (int i = 0; i < 100; ++i)
    logged += slow.Add({}, {.path = kPutPath}, start + i * 1ms, {}) ? 1 : 0;
  EXPECT_EQ(logged, 10);
  EXPECT_EQ(slow.Add({}, {.path = kPutPath}, start + 1s, {}), 90);
  EXPECT_EQ(slow.Add({}, {.path = kPutPath}, start + 1s, {}), 0);
  EXPECT_EQ(slow.count(), 102);
  EXPECT_EQ(slow.last().size(), SlowRequests::kKept);
}

}  // namespace
}  // namespace quorate::diagnosis

// The limit of each queue in a replica, and the error for a request over that limit.
#include <gtest/gtest.h>

#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "member/requests/kv.h"
#include "member/requests/login.h"
#include "member/requests/requests.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/from_text.h"
#include "tests/support/matchers.h"

namespace quorate::replica {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class QueuesTest : public testing::Test {
 protected:
  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    // A member that knows itself to be stalled queues nothing.
    machine_.options().min_stall_timeout = 2h;
    machine_.Start();
    ASSERT_OK(machine_.host().Bootstrap(machines::World::kCluster, machine_.id(),
                                        {machine_.Describe(api::Member::VOTER)}));
    ASSERT_TRUE(world_.RunUntil([&] { return machine_.serving(); }, std::chrono::seconds(5)));
    world_.RunFor(std::chrono::seconds(1));
  }

  Replica& replica() { return *machine_.replica(); }

  auto Note() {
    return [this](const auto& result) {
      if constexpr (requires { result.status(); }) {
        outcomes_.push_back(result.status());
      } else {
        outcomes_.push_back(result);
      }
    };
  }

  // No time passes while the requests are made, so none of them can finish.
  void ExpectRoomFor(int count, const std::function<void()>& request) {
    for (int i = 0; i < count; ++i) request();
    EXPECT_THAT(outcomes_, IsEmpty());
    request();
    EXPECT_THAT(std::exchange(outcomes_, {}), ElementsAre(errors::TooManyRequests()));
    world_.RunFor(std::chrono::seconds(6));
    EXPECT_EQ(std::ranges::count(outcomes_, absl::OkStatus()), count);
  }

  void Put(size_t bytes, const std::string& key = "k") {
    api::Command command;
    command.mutable_put()->set_key(key);
    command.mutable_put()->mutable_value()->resize(bytes);
    requests::Write(replica(), {}, std::move(command), Note());
  }

  void Get(const char* text) {
    requests::Range(replica(), {}, FromText<etcdserverpb::RangeRequest>(text), Note());
  }

  // Keys from "k0" on.
  void Fill(int count, size_t bytes) {
    for (int i = 0; i < count; ++i) Put(bytes, fmt::format("k{}", i));
    world_.RunFor(std::chrono::seconds(1));
    outcomes_.clear();
  }

  std::vector<absl::Status> OutcomesWithin(Duration duration) {
    world_.RunFor(duration);
    return std::exchange(outcomes_, {});
  }

  // What a list of "k0" to "k7" finds is half of it.
  const std::shared_ptr<MemoryBudget>& ShrinkBudget() {
    Fill(8, 128 << 10);
    return replica().environment().buffers = std::make_shared<MemoryBudget>(2 << 20);
  }

  std::vector<absl::Status> outcomes_;
  machines::World world_{1, {}};
  machines::Machine& machine_ = world_.AddMachine();
};

TEST_F(QueuesTest, WritesByNumber) {
  ExpectRoomFor(16384, [&] { Put(1); });
}

TEST_F(QueuesTest, WritesBySize) {
  ExpectRoomFor(64, [&] { Put(1 << 20); });
}

TEST_F(QueuesTest, LinearizableReads) {
  ExpectRoomFor(65536, [&] { replica().ReadIndex(Note()); });
}

TEST_F(QueuesTest, KeepAlives) {
  ExpectRoomFor(16384, [&] { replica().QueryLease(1, /*renew=*/true, Note()); });
}

TEST_F(QueuesTest, Hashes) {
  ExpectRoomFor(
      16, [&] { replica().OffloadOrRefuse(WorkerQueue::kMaintenance, absl::OkStatus, Note()); });
}

TEST_F(QueuesTest, LargeReads) {
  Fill(33, 1);
  ExpectRoomFor(4096, [&] { Get("key: 'k' range_end: 'l' serializable: true"); });
}

TEST_F(QueuesTest, AnAdmittedLoginWaitsForItsHash) {
  for (const char* command : {"user_add { name: 'root' password: 'secret' }",
                              "user_grant_role { user: 'root' role: 'root' }", "auth_enable {}"}) {
    requests::Write(replica(), {}, FromText<api::Command>(command), Note());
    ASSERT_THAT(OutcomesWithin(1s), ElementsAre(absl::OkStatus())) << command;
  }
  machine_.Stall(WorkerQueue::kPasswords, 20s);
  requests::LogIn(replica(), "root", "secret", Note());
  EXPECT_THAT(OutcomesWithin(21s), ElementsAre(absl::OkStatus()));
}

TEST_F(QueuesTest, ASimulatedWorkerQueueKeepsItsOrderAcrossStallsAndPauses) {
  std::string order;
  const auto offload = [&](char work, char done) {
    replica().environment().executor.Offload(
        WorkerQueue::kJson, [&order, work] { order += work; }, [&order, done] { order += done; });
  };
  machine_.Stall(WorkerQueue::kJson, 100ms);
  offload('a', 'A');
  machine_.Stall(WorkerQueue::kJson, 10ms);
  offload('b', 'B');
  machine_.Pause(200ms);
  world_.RunFor(50ms);
  machine_.Pause(200ms);
  world_.RunFor(1s);
  EXPECT_EQ(order, "abAB");

  machine_.Stall(WorkerQueue::kJson, 100ms);
  offload('c', 'C');
  machine_.Stall(WorkerQueue::kJson, 10ms);
  offload('d', 'D');
  world_.RunFor(1s);
  EXPECT_EQ(order, "abABcCdD");
}

TEST_F(QueuesTest, ALargeReadWaitsForMemoryAndAnOrdinaryOneDoesNot) {
  const std::shared_ptr<MemoryBudget>& budget = ShrinkBudget();
  MemoryReservation first(budget, budget->limit() / 4);
  const MemoryReservation second(budget, budget->limit() / 4);

  Get("key: 'k0'");
  Get("key: 'a' range_end: 'z' count_only: true");
  EXPECT_THAT(OutcomesWithin(4s), ElementsAre(absl::OkStatus()));
  Get("key: 'k0'");
  EXPECT_THAT(OutcomesWithin(2s), ElementsAre(errors::TooManyRequests()));
  first.Set(0);
  EXPECT_THAT(OutcomesWithin(100ms), ElementsAre(absl::OkStatus()));
}

TEST_F(QueuesTest, SmallerReadsCannotKeepAVeryLargeOneWaiting) {
  const std::shared_ptr<MemoryBudget>& budget = ShrinkBudget();
  // Ten times a second, a client asks for a response that takes it half a second to read.
  const auto ask = [&] {
    requests::Range(replica(), {},
                    FromText<etcdserverpb::RangeRequest>("key: 'k0' range_end: 'k1'"),
                    [&](const auto& response) {
                      EXPECT_OK(response);
                      world_.After(500ms, [unread = MemoryReservation(budget, 128 << 10)] {});
                    });
  };
  for (int step = 0; step < 70; ++step) {
    if (step == 10) Get("key: 'k' range_end: 'l'");
    ask();
    world_.RunFor(100ms);
  }
  EXPECT_THAT(OutcomesWithin(5s), ElementsAre(absl::OkStatus()));
}

TEST_F(QueuesTest, AVeryLargeReadThatNeverFitsGetsNoOtherRefused) {
  const std::shared_ptr<MemoryBudget>& budget = ShrinkBudget();
  const MemoryReservation held(budget, budget->limit() / 4);
  Get("key: 'k' range_end: 'l'");
  EXPECT_THAT(OutcomesWithin(100ms), IsEmpty());
  Get("key: 'k0'");
  Get("key: 'k' range_end: 'l' count_only: true");
  EXPECT_THAT(OutcomesWithin(1900ms), ElementsAre(absl::OkStatus()));
  EXPECT_THAT(OutcomesWithin(200ms), ElementsAre(absl::OkStatus()));
  EXPECT_THAT(OutcomesWithin(3s), ElementsAre(errors::TooManyRequests()));
  Get("key: 'k0'");
  EXPECT_THAT(OutcomesWithin(100ms), ElementsAre(absl::OkStatus()));
}

TEST_F(QueuesTest, NoMoreWaitsForTheDiskThanTheReserveCouldTake) {
  machine_.Stall(WorkerQueue::kLog, 1h);
  for (int i = 0; i < 64; ++i) Put(1 << 20);
  EXPECT_THAT(OutcomesWithin(8s), testing::Contains(errors::NeverProposed()).Times(58));
}

TEST_F(QueuesTest, TheLogStopsGrowingWhileItsDiskStalls) {
  // The reserve holds a segment, and this makes it so large that it limits nothing.
  machine_.options().log_segment_bytes = uint64_t{8} << 30;
  machine_.Kill();
  machine_.Start();
  world_.RunFor(5s);
  machine_.Stall(WorkerQueue::kLog, 1h);
  for (int round = 0; round < 6; ++round) {
    for (int i = 0; i < 64; ++i) Put(1 << 20);
    const errors::Error expected = round < 5 ? errors::TimedOut : errors::NeverProposed;
    EXPECT_THAT(OutcomesWithin(8s), testing::Contains(expected()).Times(64)) << round;
  }
  EXPECT_EQ(replica().core().log().bytes() >> 20, 320);
}

}  // namespace
}  // namespace quorate::replica

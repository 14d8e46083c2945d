// How much a replica lets wait, and what it says to the next.
#include <gtest/gtest.h>

#include "member/base/errors.h"
#include "member/base/log.h"
#include "member/replica/replica.h"
#include "member/replica/requests.h"
#include "tests/simulated/machine.h"
#include "tests/support/from_text.h"
#include "tests/support/matchers.h"

namespace quorate::replica {
namespace {

class QueuesTest : public testing::Test {
 protected:
  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    machine_.Start();
    ASSERT_OK(machine_.host().Bootstrap(simulated::World::kCluster, machine_.id(),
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
    EXPECT_THAT(outcomes_, testing::IsEmpty());
    request();
    EXPECT_THAT(std::exchange(outcomes_, {}), testing::ElementsAre(errors::TooManyRequests()));
    world_.RunFor(std::chrono::seconds(6));
    EXPECT_EQ(std::ranges::count(outcomes_, absl::OkStatus()), count);
  }

  void Put(size_t bytes) {
    api::Command command;
    command.mutable_put()->set_key("k");
    command.mutable_put()->mutable_value()->resize(bytes);
    Write(replica(), {}, std::move(command), Note());
  }

  std::vector<absl::Status> outcomes_;
  simulated::World world_{1, {}};
  simulated::Machine& machine_ = world_.AddMachine();
};

TEST_F(QueuesTest, WritesByNumber) {
  ExpectRoomFor(16384, [&] { Put(1); });
}

TEST_F(QueuesTest, WritesBySize) {
  ExpectRoomFor(64, [&] { Put(1 << 20); });
}

TEST_F(QueuesTest, LinearizableReads) {
  ExpectRoomFor(65536, [&] { replica().Barrier(Note()); });
}

TEST_F(QueuesTest, KeepAlives) {
  ExpectRoomFor(16384, [&] { replica().AskLessor(1, /*renew=*/true, Note()); });
}

TEST_F(QueuesTest, Hashes) {
  ExpectRoomFor(16, [&] { replica().Offload(Lane::kUpkeep, absl::OkStatus, Note()); });
}

TEST_F(QueuesTest, ALargeReadWaitsForMemoryAndAnOrdinaryOneDoesNot) {
  Put(1 << 20);
  world_.RunFor(std::chrono::seconds(1));
  outcomes_.clear();
  const auto read = [&](const char* text) {
    Range(replica(), {}, FromText<etcdserverpb::RangeRequest>(text), Note());
  };
  const std::shared_ptr<Budget>& budget = replica().environment().buffers;
  Charge first(budget, budget->limit() / 4);
  const Charge second(budget, budget->limit() / 4);

  read("key: 'k'");
  read("key: 'a' range_end: 'z' count_only: true");
  world_.RunFor(std::chrono::seconds(4));
  EXPECT_THAT(std::exchange(outcomes_, {}), testing::ElementsAre(absl::OkStatus()));
  read("key: 'k'");
  world_.RunFor(std::chrono::seconds(2));
  EXPECT_THAT(std::exchange(outcomes_, {}), testing::ElementsAre(errors::TooManyRequests()));
  first.Set(0);
  world_.RunFor(std::chrono::milliseconds(100));
  EXPECT_THAT(outcomes_, testing::ElementsAre(absl::OkStatus()));
}

}  // namespace
}  // namespace quorate::replica

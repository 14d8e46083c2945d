#include <gmock/gmock.h>

#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/matchers.h"

namespace quorate::replica {
namespace {

class FormatTest : public testing::Test {
 protected:
  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    std::vector<api::Member> voters;
    for (int i = 0; i < 3; ++i) voters.push_back(world_.AddMachine().Describe(api::Member::VOTER));
    for (const auto& machine : world_.machines()) {
      machine->Start();
      ASSERT_OK(machine->host().Bootstrap(machines::World::kCluster, machine->id(), voters));
    }
    world_.RunFor(std::chrono::seconds(5));
  }

  // Returns the cluster's format afterwards.
  uint32_t RunVersion(int member, uint32_t format) {
    machines::Machine& machine = *world_.machines().at(member);
    machine.Kill();
    machine.options().format = format;
    machine.Start();
    world_.RunFor(std::chrono::seconds(5));
    return machine.host().Inspect().cluster_format();
  }

  machines::World world_{1, {.format = 1}};
};

TEST_F(FormatTest, RisesOnlyOnceEveryMemberReadsIt) {
  EXPECT_EQ(RunVersion(0, 3), 1);
  EXPECT_EQ(RunVersion(1, 2), 1);
  // Until then, going back is safe.
  EXPECT_EQ(RunVersion(1, 1), 1);
  EXPECT_EQ(RunVersion(2, 3), 1);
  EXPECT_EQ(RunVersion(1, 2), 2);
}

TEST_F(FormatTest, AVersionThatIsTooOldIsRefusedByNameAndNotTakenForDamage) {
  for (int member = 0; member < 3; ++member) RunVersion(member, 2);
  machines::Machine& machine = *world_.machines().front();
  // The member finds the newer format in the log.
  machine.Kill();
  machine.options().format = 1;
  EXPECT_THAT(machine.TryToStart(),
              Fails(absl::StatusCode::kFailedPrecondition, "writes format 2"));
  ASSERT_EQ(RunVersion(0, 2), 2);

  // The member finds the newer format in the state.
  machine.FlushEngine();
  const auto engine = engine::MakeMemoryEngine(machine.flushed());
  EXPECT_THAT(store::Store::Open(*engine, 1),
              Fails(absl::StatusCode::kFailedPrecondition, "writes format 2"));
}

}  // namespace
}  // namespace quorate::replica

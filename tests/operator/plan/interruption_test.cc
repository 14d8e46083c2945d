#include "operator/plan/plan.h"
#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

// Each step takes effect, but the operator dies before it hears of that.
void SettleDyingAtEachStep(World& world) {
  for (int round = 0; round < 2000; ++round) {
    const World::Observation observation = world.Complete(world.ReadKubernetes());
    const Step step = Plan(observation.observed);
    if (std::holds_alternative<Settled>(step)) return;
    IsAct(step) ? world.Act(step, observation).IgnoreError() : world.Tick();
    world.RestartOperator();
  }
  FAIL() << "it does not settle, and would next " << Describe(world.Next());
}

TEST(Interruption, AtEachStepChangesNothingAboutWhatIsDone) {
  const std::function<void(World&)> causes[] = {
      [](World&) {},
      [](World& world) { world.group.Format("demo-2"); },
      [](World& world) { world.spec().replicas = 5; },
      [](World& world) { world.spec().replicas = 3; },
  };
  World calm(/*nodes=*/6);
  World interrupted(/*nodes=*/6);
  for (const auto& cause : causes) {
    cause(calm);
    ASSERT_TRUE(calm.Settle());
    const std::vector<std::string> changes = calm.TakeChanges();
    ASSERT_THAT(changes, Not(IsEmpty()));

    cause(interrupted);
    SettleDyingAtEachStep(interrupted);
    EXPECT_EQ(interrupted.TakeChanges(), changes);
    EXPECT_EQ(interrupted.VoterNames(), calm.VoterNames());
    EXPECT_EQ(std::ssize(interrupted.group.latest.entries), interrupted.spec().replicas);
  }
}

}  // namespace
}  // namespace quorate::plan

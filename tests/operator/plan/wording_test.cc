// What the status and the Events tell a user.
#include "operator/plan/plan.h"
#include "operator/plan/status/status.h"
#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

class Wording : public Cluster3 {
 protected:
  // All that is said before each step, and after it, until the cluster has settled.
  std::string Narrate() {
    std::string said;
    for (int pass = 0; pass < 1000; ++pass) {
      const World::Observation observation = world_.Complete(world_.ReadKubernetes());
      const Step step = Plan(observation.observed);
      for (const Condition& condition : Summarize(observation.observed, step).conditions) {
        said += condition.message + "\n";
      }
      if (std::holds_alternative<Settled>(step)) break;
      if (IsAct(step)) {
        world_.Pass();
      } else {
        world_.Tick();
      }
    }
    for (const Event& event : world_.events) said += event.message + "\n";
    return said;
  }
};

TEST_F(Wording, OneVoterIsNoPluralAndEachStepIsDescribedByItsPurpose) {
  world_.spec().replicas = 1;
  const std::string said = Narrate();
  EXPECT_THAT(said, HasSubstr("about to begin Shrink (from 3 to 1 voter)\n"));
  EXPECT_THAT(said, HasSubstr("Shrink (from 3 to 1 voter): about to finish\n"));
  EXPECT_THAT(said, HasSubstr("Shrink finished with 1 voter\n"));
  EXPECT_THAT(said, HasSubstr("the only voter is healthy\n"));
  EXPECT_THAT(said, Not(testing::ContainsRegex("1 voters|save the state")));
}

TEST_F(Wording, APausedClusterSaysWhatItWouldBegin) {
  world_.spec().paused = true;
  world_.spec().replicas = 5;
  world_.kube.budget->min_available = 3;
  EXPECT_THAT(world_.ConditionOf("Ready"),
              Is("False", "Paused", "let the operator begin Grow (from 3 to 5 voters)"));
}

TEST_F(Wording, TheRestartOfAnOnlyMemberIsNotBlamedOnTheNetwork) {
  Scale(1);
  world_.spec().config.log_level = "debug";
  ASSERT_TRUE(world_.RunUntil("delete pod demo-1"));
  Observed observed = world_.Complete(world_.ReadKubernetes()).observed;
  observed.reports.clear();
  const auto availability = [&] { return Summarize(observed, Plan(observed)).conditions.at(1); };
  EXPECT_THAT(availability(), Is("Unknown", "LeaderUnreachable", "port 2382"));

  // The member has ended, and the kubelet has not yet noticed.
  observed.pods.at("demo-1").terminating = true;
  ASSERT_TRUE(observed.pods.at("demo-1").ready);
  EXPECT_THAT(availability(), Is("False", "MembersStarting", "its pod is terminating"));
}

}  // namespace
}  // namespace quorate::plan

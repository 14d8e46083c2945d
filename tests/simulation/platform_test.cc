#include "tests/simulation/platform.h"

#include <gtest/gtest.h>

#include "tests/simulation/operator.h"

namespace quorate::simulation {
namespace {

TEST(Platform, ASeedMemberThatIsWrittenOffBeforeItIsVerifiedMakesWayForAnother) {
  SetLogLevel(LogLevel::kOff);
  Context context(/*seed=*/1, {});
  context.world.observer = [&](Machine& machine) { context.safety().Observe(machine); };
  Platform platform(context);
  platform.kubernetes().local_volumes = true;
  Operator process(context, platform, "operator");
  process.Start();
  const auto has_committed = [&] { return !context.safety().configurations().empty(); };
  ASSERT_TRUE(context.world.RunUntil(has_committed, seconds(10)));

  const MemberId seed_member = platform.MachineOf("demo-1")->id();
  const std::string node = platform.kubernetes().kube.pods.at("demo-1").node;
  platform.CutPower(node);
  platform.kubernetes().kube.nodes.at(node).out_of_service = true;
  EXPECT_TRUE(context.world.RunUntil([&] { return process.settled(); }, seconds(60)));
  EXPECT_EQ(context.status(), absl::OkStatus());
  EXPECT_TRUE(context.safety().Disowns(seed_member));
  EXPECT_EQ(context.Configuration().members_size(), 3);
}

}  // namespace
}  // namespace quorate::simulation

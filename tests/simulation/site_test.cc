#include "tests/simulation/site.h"

#include <gtest/gtest.h>

#include "tests/simulation/operator.h"

namespace quorate::simulation {
namespace {

TEST(Site, ASeedMemberThatIsWrittenOffBeforeItIsVerifiedMakesWayForAnother) {
  SetLogLevel(LogLevel::kOff);
  Scene scene(/*seed=*/1, {});
  scene.world.observer = [&](Machine& machine) { scene.safety().Observe(machine); };
  Site site(scene);
  site.kubernetes().local_volumes = true;
  Operator process(scene, site, "operator");
  process.Start();
  const auto has_committed = [&] { return !scene.safety().configurations().empty(); };
  ASSERT_TRUE(scene.world.RunUntil(has_committed, seconds(10)));

  const MemberId seed_member = site.MachineOf("demo-1")->id();
  const std::string node = site.kubernetes().kube.pods.at("demo-1").node;
  site.CutPower(node);
  site.kubernetes().kube.nodes.at(node).out_of_service = true;
  EXPECT_TRUE(scene.world.RunUntil([&] { return process.settled(); }, seconds(60)));
  EXPECT_EQ(scene.status(), absl::OkStatus());
  EXPECT_TRUE(scene.safety().Disowns(seed_member));
  EXPECT_EQ(scene.Configuration().members_size(), 3);
}

}  // namespace
}  // namespace quorate::simulation

#include <gtest/gtest.h>

#include "operator/plan/recovery/seed_copy.h"

namespace quorate::plan {
namespace {

// The archive then still ends where the lost cluster began, so a second restore would jump to the
// same first revision, and serve that cluster's revisions again.
TEST(ServedRevision, IncludesTheFirstRevisionOfARestoredClusterThatLeftNoMember) {
  model::Observed observed;
  model::State& state = observed.state.emplace();
  state.origin = model::Origin{.first_revision = 1'000'000'012};
  state.recovery.emplace().new_cluster.emplace().seed_member.name = "demo-7";
  observed.reports["demo-7"] = {};

  EXPECT_EQ(FromOwnArchive(*IfState(observed), {}).served_revision, 1'000'000'012);
}

}  // namespace
}  // namespace quorate::plan

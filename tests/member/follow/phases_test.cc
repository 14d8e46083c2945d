#include <gmock/gmock.h>

#include <random>

#include "member/store/follow_phases.h"

namespace quorate::follow {
namespace {

using admin::v1::DemoteRequest;
using admin::v1::FollowState;

// Calls are delayed and repeated at random. Whatever arrives, a source is demoted only by the
// attempt that has not been taken back, and no earlier attempt can take that one back.
TEST(Demotion, ALateCallNeverOutlivesItsAttempt) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    FollowState source;
    std::vector<DemoteRequest> sent;
    const auto deliver_old_calls = [&] {
      for (int i = 0; i < 5 && !sent.empty(); ++i)
        store::Demote(sent[random() % sent.size()], source).IgnoreError();
    };
    DemoteRequest request;
    for (uint64_t aborts = random() % 4; aborts > 0; --aborts) {
      request.set_standby_id(1 + random() % 2);
      request.set_generation(source.generation());
      for (const bool undo : {false, true}) {
        request.set_undo(undo);
        sent.push_back(request);
        deliver_old_calls();
      }
      ASSERT_TRUE(store::Demote(request, source).ok());
      deliver_old_calls();
      ASSERT_EQ(source.phase(), FollowState::PRIMARY) << "seed " << seed;
    }
    request.set_generation(source.generation());
    request.set_standby_id(1);
    request.set_undo(false);
    ASSERT_TRUE(store::Demote(request, source).ok());
    deliver_old_calls();
    request.set_standby_id(2);
    EXPECT_FALSE(store::Demote(request, source).ok());
    request.set_undo(true);
    EXPECT_TRUE(store::Demote(request, source).ok());
    ASSERT_EQ(source.phase(), FollowState::STANDBY) << "seed " << seed;
    EXPECT_EQ(source.source_id(), 1U);
  }
}

}  // namespace
}  // namespace quorate::follow

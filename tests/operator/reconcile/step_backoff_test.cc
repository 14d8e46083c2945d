#include "operator/reconcile/step_backoff.h"

#include <gmock/gmock.h>

namespace quorate::reconcile {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

class StepBackoffTest : public testing::Test {
 protected:
  bool IsDue(Instant at) { return backoff_.Entries(at).at(StepKeyOf(step_)).retry_due; }

  StepBackoff backoff_{[](int failures) -> Duration { return failures * 1s; }};
  const model::Step step_ = model::GrowPvc{"demo-1"};
  const absl::Status quota_ = absl::PermissionDeniedError("quota");
  const Instant now_{};
};

TEST_F(StepBackoffTest, AFailedStepWaitsForItsRetryAndIsForgottenWhenItSucceeds) {
  backoff_.Record(step_, quota_, now_);
  EXPECT_FALSE(IsDue(now_));
  EXPECT_TRUE(IsDue(now_ + 5s));
  for (int i = 0; i < 20; ++i) backoff_.Record(step_, quota_, now_);
  backoff_.Record(step_, absl::OkStatus(), now_);
  EXPECT_THAT(backoff_.Entries(now_), IsEmpty());
}

TEST_F(StepBackoffTest, AStepThatIsNoLongerWantedIsForgotten) {
  backoff_.Record(step_, absl::UnknownError("no response"), now_);
  backoff_.ForgetDue(now_);
  EXPECT_EQ(backoff_.Entries(now_).size(), 1);
  backoff_.ForgetDue(now_ + 5s);
  EXPECT_THAT(backoff_.Entries(now_), IsEmpty());
}

TEST_F(StepBackoffTest, AStepThatIsUndoneEachTimeIsSlowedDown) {
  for (const absl::Status& result : {absl::OkStatus(), absl::AbortedError("conflict")}) {
    for (int i = 0; i < 3; ++i) backoff_.Record(step_, result, now_);
    EXPECT_THAT(backoff_.Entries(now_), IsEmpty());
    for (int i = 0; i < 20; ++i) backoff_.Record(step_, result, now_);
    EXPECT_FALSE(IsDue(now_));
    backoff_.ForgetDue(now_ + 5s);
  }
}

TEST_F(StepBackoffTest, RetriesThroughDifferentLeadersAreOneStepWithOneEvent) {
  const auto change = [](const char* leader, model::Action action, const char* member) {
    return model::ChangeMembership{leader, {.action = action, .subject = {.name = member}}};
  };
  using enum model::Action;
  EXPECT_FALSE(backoff_.Record(change("demo-1", kPromote, "demo-4"), quota_, now_));
  EXPECT_FALSE(backoff_.Record(change("demo-2", kPromote, "demo-4"), quota_, now_));
  EXPECT_FALSE(backoff_.Record(change("demo-2", kPromote, "demo-5"), quota_, now_));
  EXPECT_FALSE(backoff_.Record(change("demo-2", kRemove, "demo-4"), quota_, now_));
  EXPECT_EQ(backoff_.Record(change("demo-3", kPromote, "demo-4"), quota_, now_).value().message,
            "cannot promote demo-4: quota");
  EXPECT_FALSE(backoff_.Record(change("demo-3", kPromote, "demo-4"), quota_, now_));
  EXPECT_EQ(backoff_.Entries(now_).size(), 3);
}

}  // namespace
}  // namespace quorate::reconcile

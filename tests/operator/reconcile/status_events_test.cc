#include "operator/reconcile/status_events.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

namespace quorate::reconcile {
namespace {

std::vector<std::string> ReasonsOf(const model::Json& before, const model::Json& after) {
  std::vector<std::string> reasons;
  for (const model::Event& event : StatusEvents(before, after)) reasons.push_back(event.reason);
  return reasons;
}

TEST(StatusEvents, AnOutageIsRecordedOnlyWhenItBegins) {
  const auto available = [](const char* reason, const char* message) {
    model::Json status;
    status["conditions"][0] = {{"type", "Available"}, {"reason", reason}, {"message", message}};
    return status;
  };
  EXPECT_THAT(ReasonsOf(nullptr, available("QuorumLost", "a")), testing::ElementsAre("QuorumLost"));
  EXPECT_THAT(ReasonsOf(available("QuorumLost", "a"), available("QuorumLost", "b")),
              testing::IsEmpty());
  EXPECT_THAT(ReasonsOf(available("QuorumLost", "a"), available("QuorumServes", "b")),
              testing::IsEmpty());
}

TEST(StatusEvents, ABackupWarningIsNotRepeatedWhenOnlyItsNumbersChange) {
  const auto warns = [](const char* text) {
    model::Json status;
    status["backup"]["warnings"][0] = text;
    return status;
  };
  EXPECT_THAT(ReasonsOf(warns("forked at 9"), warns("forked at 10")), testing::IsEmpty());
  EXPECT_THAT(ReasonsOf(warns("forked at 9"), warns("not deleted")),
              testing::ElementsAre("BackupWarning"));
}

}  // namespace
}  // namespace quorate::reconcile

#include "operator/reconcile/status_events.h"

#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>

#include "member/common/api/backup.pb.h"

namespace quorate::reconcile {
namespace {

std::vector<std::string> ReasonsOf(const model::Json& before, const model::Json& after) {
  std::vector<std::string> reasons;
  for (const model::Event& event : ConditionEvents(before, after)) reasons.push_back(event.reason);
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

TEST(StatusEvents, ABackupWarningIsRecordedWhenItsKindAppearsWhateverItsText) {
  using Wire = admin::v1::BackupStatus;
  BackupWarningEvents events;
  const auto after = [&](const std::map<Wire::WarningKind, std::string>& warnings) {
    Wire wire;
    for (const auto& [kind, text] : warnings) {
      wire.add_warning_kinds(kind);
      wire.add_warnings(text);
    }
    std::vector<std::string> messages;
    for (const model::Event& event : events.After({.backup = model::ReadBackupReport(wire)})) {
      EXPECT_EQ(event.reason, "BackupWarning");
      messages.push_back(event.message);
    }
    return messages;
  };
  EXPECT_THAT(after({{Wire::WARNING_FORK, "fork a"}}), testing::ElementsAre("fork a"));
  EXPECT_THAT(after({{Wire::WARNING_FORK, "fork b"}, {Wire::WARNING_DELETION_FAILS, "locked"}}),
              testing::ElementsAre("locked"));
  EXPECT_THAT(after({{Wire::WARNING_DELETION_FAILS, "denied"}}), testing::IsEmpty());
  EXPECT_THAT(after({{Wire::WARNING_FORK, "fork b"}}), testing::ElementsAre("fork b"));
}

}  // namespace
}  // namespace quorate::reconcile

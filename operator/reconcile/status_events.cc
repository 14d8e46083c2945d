#include "operator/reconcile/status_events.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace quorate::reconcile {
namespace {

using model::Json;

struct ConditionKey {
  const char* type;
  const char* reason;
};

constexpr ConditionKey kAlertingConditions[] = {{"Available", "QuorumLost"},
                                                {"MembershipVerified", "MembersDisagree"},
                                                {"BackupsCurrent", "StoreFailing"}};

const Json* FindCondition(const Json& status, const ConditionKey& key) {
  if (!status.contains("conditions")) return nullptr;
  for (const Json& condition : status["conditions"]) {
    if (condition.value("type", "") == key.type && condition.value("reason", "") == key.reason)
      return &condition;
  }
  return nullptr;
}

std::vector<std::string> BackupWarnings(const Json& status) {
  if (!status.contains("backup")) return {};
  return status["backup"].value("warnings", std::vector<std::string>());
}

// Members send these warnings as free text, and the status stores only that text. A warning whose
// times or counts have changed is still the same warning.
std::string WarningKey(std::string warning) {
  std::erase_if(warning, absl::ascii_isdigit);
  return warning;
}

}  // namespace

std::vector<model::Event> StatusEvents(const Json& before, const Json& after) {
  std::vector<model::Event> events;
  const std::vector<std::string> known = BackupWarnings(before);
  for (const std::string& warning : BackupWarnings(after)) {
    if (std::ranges::count(known, WarningKey(warning), WarningKey) > 0) continue;
    events.push_back({"BackupWarning", warning, /*warning=*/true});
  }
  for (const ConditionKey& key : kAlertingConditions) {
    const Json* condition = FindCondition(after, key);
    if (condition == nullptr || FindCondition(before, key) != nullptr) continue;
    events.push_back({key.reason, condition->value("message", ""), /*warning=*/true});
  }
  return events;
}

}  // namespace quorate::reconcile

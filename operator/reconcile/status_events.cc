#include "operator/reconcile/status_events.h"

#include <nlohmann/json.hpp>
#include <utility>

namespace quorate::reconcile {
namespace {

using model::Json;

struct ConditionKey {
  const char* type;
  const char* reason;
};

constexpr ConditionKey kAlertingConditions[] = {{"Available", "QuorumLost"},
                                                {"MembershipVerified", "MembersDisagree"},
                                                {"BackupsCurrent", "StoreFailing"},
                                                {"Following", "Diverged"},
                                                {"Following", "SourceUnfenced"}};

const Json* FindCondition(const Json& status, const ConditionKey& key) {
  if (!status.contains("conditions")) return nullptr;
  for (const Json& condition : status["conditions"]) {
    if (condition.value("type", "") == key.type && condition.value("reason", "") == key.reason)
      return &condition;
  }
  return nullptr;
}

}  // namespace

std::vector<model::Event> ConditionEvents(const Json& before, const Json& after) {
  std::vector<model::Event> events;
  for (const ConditionKey& key : kAlertingConditions) {
    const Json* condition = FindCondition(after, key);
    if (condition == nullptr || FindCondition(before, key) != nullptr) continue;
    events.push_back({key.reason, condition->value("message", ""), /*warning=*/true});
  }
  return events;
}

std::vector<model::Event> BackupWarningEvents::After(const model::Status& status) {
  const std::set<model::BackupWarning::Kind> before = std::exchange(shown_, {});
  std::vector<model::Event> events;
  if (!status.backup) return events;
  for (const model::BackupWarning& warning : status.backup->warnings) {
    shown_.insert(warning.kind);
    if (before.contains(warning.kind)) continue;
    events.push_back({"BackupWarning", warning.message, /*warning=*/true});
  }
  return events;
}

}  // namespace quorate::reconcile

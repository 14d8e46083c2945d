#include "operator/reconcile/idle_cache.h"

#include <nlohmann/json.hpp>

#include "operator/plan/history.h"
#include "operator/plan/status/status.h"

namespace quorate::reconcile {

using model::Json;

bool IdleCache::IsIdle(const model::Observed& observed, const model::Step& step) {
  return !IsAct(step) && !std::holds_alternative<model::ServeBackups>(step) &&
         observed.requests.empty() && observed.failed_steps.empty();
}

IdleCache::IdleCache(model::Observed& observed, const Json& resource, model::Time until)
    : observed_(observed), since_(observed.now), until_(until) {
  Json kept = resource;
  kept.erase("spec");
  kept["status"]["history"] = Json::array();
  resource_ = Json::to_cbor(kept);
  resource_.shrink_to_fit();
  plan::DropUnreadHistory(*observed.state);
}

bool IdleCache::StatusIsCurrent(const model::Step& next) const {
  model::Status summary = plan::Summarize(observed_, next);
  summary.history.clear();
  const Json resource = Json::from_cbor(resource_);
  return model::WriteStatus(summary, resource, observed_.now) == resource["status"];
}

}  // namespace quorate::reconcile

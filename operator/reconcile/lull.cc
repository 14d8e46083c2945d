#include "operator/reconcile/lull.h"

#include "operator/model/json.h"
#include "operator/plan/history.h"
#include "operator/plan/status/status.h"
#include "operator/reconcile/fields.h"

namespace quorate::reconcile {

std::unique_ptr<Lull> Lull::After(std::unique_ptr<View> view) {
  const model::Observed& observed = view->observed;
  const bool busy =
      !observed.requests.empty() || !observed.backups.empty() || !observed.setbacks.empty();
  if (busy || !view->secrets_steady_until) return nullptr;
  return std::unique_ptr<Lull>(new Lull(std::move(view)));
}

Lull::Lull(std::unique_ptr<View> view) : view_(std::move(view)), since_(view_->observed.now) {
  Json resource = *view_->snapshot.Find(kCluster, view_->observed.cluster.name);
  resource.erase("spec");
  resource["status"]["history"] = Json::array();
  resource_ = Json::to_cbor(resource);
  resource_.shrink_to_fit();
  plan::DropUnreadHistory(*view_->observed.state);
  view_->snapshot.Fold();
  view_->secrets.reset();
}

bool Lull::Shows(const model::Step& next) const {
  model::Status summary = plan::Summarize(view_->observed, next);
  summary.history.clear();
  const Json resource = Json::from_cbor(resource_);
  return model::WriteStatus(summary, resource, view_->observed.now) == resource["status"];
}

}  // namespace quorate::reconcile

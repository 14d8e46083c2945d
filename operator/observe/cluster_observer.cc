#include "operator/observe/cluster_observer.h"

#include "operator/observe/accounts.h"
#include "operator/observe/objects.h"
#include "operator/observe/security.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::observe {

using namespace resources;

ClusterObserver::ClusterObserver(std::string name, std::string uid, Dependencies dependencies)
    : name_(std::move(name)),
      uid_(std::move(uid)),
      deps_(std::move(dependencies)),
      prober_(deps_.members, deps_.objects, deps_.clock) {}

void ClusterObserver::WarmUp() { ObserveKubernetes(/*live=*/false).IgnoreError(); }

absl::StatusOr<model::Observed*> ClusterObserver::Observe(reconcile::ReadFrom source) {
  Discard();
  QUORATE_ASSIGN_OR_RETURN(view_, ObserveKubernetes(source == reconcile::ReadFrom::kApiServer));
  if (view_->observed.state) {
    // Free the memory first: members may take seconds, and hundreds of passes may wait at once.
    view_->objects.ReleaseUnpacked();
    InspectMembers();
    ObserveAccounts(*view_, deps_.members);
  }
  return &view_->observed;
}

absl::StatusOr<std::unique_ptr<View>> ClusterObserver::ObserveKubernetes(bool live) {
  io::ObjectClient& client = deps_.objects;
  QUORATE_ASSIGN_OR_RETURN(io::ObjectSet objects, live ? client.ReadLive() : client.Read());
  const kube::Object resource = objects.Find(kCluster, name_);
  if (!resource || kube::UidOf(*resource) != uid_)
    return absl::NotFoundError("the QuorateCluster was deleted");
  QUORATE_ASSIGN_OR_RETURN(
      std::unique_ptr<View> view,
      ObserveObjects(std::move(objects), name_, deps_.caches, live ? &client : nullptr));

  model::Observed& observed = view->observed;
  observed.default_image = deps_.defaults.member_image;
  observed.cluster.pull_secrets = deps_.defaults.pull_secrets;
  observed.requesters_verified = deps_.defaults.requesters_verified;
  observed.domain = deps_.defaults.domain;
  observed.now = std::chrono::floor<std::chrono::seconds>(deps_.clock.Wall());
  AddCallResults(observed);
  if (observed.state) ObserveSecurity(*view, client, secret_reader_, deps_.clock.Now());
  return view;
}

void ClusterObserver::AddCallResults(model::Observed& observed) const {
  deps_.archive_results.AddTo(observed);
  observed.source = prober_.LastResult();
}

void ClusterObserver::InspectMembers() {
  view_->observed.reports =
      deps_.members.Inspect(view_->observed, view_->pod_addresses, view_->secrets.get());
}

const Json& ClusterObserver::Resource() const { return *view_->objects.Find(kCluster, name_); }

std::optional<model::Time> ClusterObserver::ReusableUntil() const {
  if (!deps_.objects.IsUpToDate(view_->objects)) return std::nullopt;
  return view_->secrets_valid_until;
}

void ClusterObserver::Compact() {
  view_->objects.ReleaseUnpacked();
  view_->secrets.reset();
}

bool ClusterObserver::ObjectsHaveChanged() {
  const Instant now = deps_.clock.Now();
  bool changed = !deps_.objects.IsUpToDate(view_->objects) || view_->lister.HaveChanged();
  if (!changed && secret_reader_.IsDue(now)) {
    deps_.limiter.Run(deps_.stop, [&] { changed = secret_reader_.Refresh(deps_.objects, now); });
  }
  return changed;
}

bool ClusterObserver::Reinspect() {
  AddCallResults(view_->observed);
  InspectMembers();
  return !AccountsHaveChanged(*view_, deps_.members);
}

}  // namespace quorate::observe

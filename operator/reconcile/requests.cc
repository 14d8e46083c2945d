#include "operator/reconcile/requests.h"

#include "member/common/base/log.h"
#include "operator/model/lost_request.h"
#include "operator/model/request_json.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/reconcile/fields.h"

namespace quorate::reconcile {
namespace {

// Oldest first, and by name within a second.
std::vector<kube::Object> WithoutOutcome(const Snapshot& snapshot, const kube::Kind& kind) {
  std::vector<kube::Object> open;
  for (const auto& [name, resource] : snapshot.All(kind)) {
    if (!model::ShowsOutcome(*resource) && !IsTerminating(*resource)) open.push_back(resource);
  }
  std::ranges::stable_sort(open, {}, [](const kube::Object& resource) {
    return TextAt(*resource, "/metadata/creationTimestamp");
  });
  return open;
}

Json StatusOfRequest(const Json& resource, const model::Observed& observed,
                     const model::Status& summary) {
  if (const absl::Status readable = model::ReadRequest(resource).status(); !readable.ok()) {
    return model::WritePhase("Failed", "Refused", std::string(Message(readable)), resource,
                             observed.now);
  }
  if (model::IsLostRequest(resource, observed)) {
    return model::WriteLostRequestStatus(resource, observed);
  }
  const model::RequestRecord* taken =
      observed.state ? plan::FindRequestRecord(*observed.state, kube::UidOf(resource)) : nullptr;
  if (taken != nullptr) {
    return model::WriteRequestStatus(*taken, summary.waiting_for, resource, observed.now);
  }
  const model::RequestRecord* running =
      observed.state ? plan::RunningRequest(*observed.state) : nullptr;
  const std::string message = running != nullptr
                                  ? fmt::format("{} goes first", running->request.name)
                                  : "waiting for the cluster: " + summary.waiting_for;
  return model::WritePhase("Pending", "Pending", message, resource, observed.now);
}

}  // namespace

void ObserveRequests(const Snapshot& snapshot, model::Observed& observed) {
  for (const kube::Object& resource : WithoutOutcome(snapshot, kOperation)) {
    if (model::IsLostRequest(*resource, observed)) continue;
    absl::StatusOr<model::Request> request = model::ReadRequest(*resource);
    if (request.ok()) observed.requests.push_back(*std::move(request));
  }
  for (const kube::Object& resource : WithoutOutcome(snapshot, kBackup)) {
    observed.backups.push_back({kube::KeyOf(*resource).name, kube::UidOf(*resource)});
  }
  for (const auto& [name, resource] : snapshot.All(kBackup)) {
    if (const auto taken = model::ReadTakenBackup(*resource))
      observed.taken_backups.push_back(*taken);
  }
}

void ShowRequests(const View& view, const model::Status& summary, Store& store) {
  for (const kube::Object& resource : WithoutOutcome(view.snapshot, kOperation)) {
    ShowAttached(kOperation, *resource, StatusOfRequest(*resource, view.observed, summary), store);
  }
}

void ShowAttached(const kube::Kind& kind, const Json& resource, const Json& status, Store& store) {
  if (status == At(resource, "/status")) return;
  const absl::Status written = store.SetStatus(kind, resource, status);
  if (written.ok() || absl::IsAborted(written) || absl::IsCancelled(written)) return;
  const kube::Key key = kube::KeyOf(resource);
  LogWarning("cannot write the status kind={} name={}/{} cause={}", kind.name, key.ns, key.name,
             Message(written));
}

}  // namespace quorate::reconcile

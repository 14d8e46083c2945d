#include "operator/observe/requests.h"

#include "operator/model/lost_request.h"
#include "operator/model/request_json.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::observe {

using namespace resources;

std::vector<kube::Object> WithoutOutcome(const io::ObjectSet& objects, const kube::Kind& kind) {
  std::vector<kube::Object> open;
  for (const auto& [name, resource] : objects.All(kind)) {
    if (!model::ShowsOutcome(*resource) && !IsTerminating(*resource)) open.push_back(resource);
  }
  std::ranges::stable_sort(open, {}, [](const kube::Object& resource) {
    return TextAt(*resource, "/metadata/creationTimestamp");
  });
  return open;
}

void ObserveRequests(const io::ObjectSet& objects, model::Observed& observed) {
  for (const kube::Object& resource : WithoutOutcome(objects, kOperation)) {
    if (model::IsLostRequest(*resource, observed)) continue;
    absl::StatusOr<model::Request> request = model::ReadRequest(*resource);
    if (request.ok()) observed.requests.push_back(*std::move(request));
  }
  for (const kube::Object& resource : WithoutOutcome(objects, kBackup)) {
    observed.backups.push_back({kube::KeyOf(*resource).name, kube::UidOf(*resource)});
  }
  for (const auto& [name, resource] : objects.All(kBackup)) {
    if (const auto taken = model::ReadTakenBackup(*resource))
      observed.taken_backups.push_back(*taken);
  }
}

}  // namespace quorate::observe

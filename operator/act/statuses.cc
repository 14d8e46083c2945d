#include "operator/act/statuses.h"

#include <fmt/format.h>

#include "member/common/base/log.h"
#include "operator/model/accounts_json.h"
#include "operator/model/lost_request.h"
#include "operator/model/request_json.h"
#include "operator/observe/requests.h"
#include "operator/plan/access/accounts.h"
#include "operator/plan/access/quotas.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::act {
namespace {

using namespace resources;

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

// An outage of the cluster says nothing new about a user, and is not worth one write per user.
void UpdateAccountStatus(const kube::Kind& kind, const Json& resource,
                         const model::Condition& ready, const std::string& secret,
                         const observe::View& view, io::ObjectClient& client) {
  const bool evaluated =
      At(resource, "/status/observedGeneration") == At(resource, "/metadata/generation") &&
      TextAt(ConditionOf(resource, "Ready"), "/status") != "Unknown";
  if (ready.status == "Unknown" && evaluated) return;
  UpdateStatusOf(kind, resource, WriteAccountStatus(ready, secret, resource, view.observed.now),
                 client);
}

}  // namespace

void UpdateAccountStatuses(const observe::View& view, io::ObjectClient& client) {
  const model::Observed& observed = view.observed;
  for (const auto& [name, role] : view.objects.All(kRole)) {
    if (!observed.security.roles.contains(name)) continue;
    UpdateAccountStatus(kRole, *role, plan::RoleReady(observed, name), "", view, client);
  }
  for (const auto& [name, quota] : view.objects.All(kQuota)) {
    if (!observed.security.quotas.contains(name)) continue;
    UpdateAccountStatus(kQuota, *quota, plan::QuotaReady(observed, name), "", view, client);
  }
  for (const auto& [name, resource] : view.objects.All(kUser)) {
    const model::DeclaredUser* user = model::Find(observed.security.users, name);
    if (user == nullptr) continue;
    UpdateAccountStatus(kUser, *resource, plan::UserReady(observed, name),
                        plan::SecretOf(observed, *user) != nullptr ? user->secret : "", view,
                        client);
  }
}

void UpdateRequestStatuses(const observe::View& view, const model::Status& summary,
                           io::ObjectClient& client) {
  for (const kube::Object& resource : observe::WithoutOutcome(view.objects, kOperation)) {
    Json status = StatusOfRequest(*resource, view.observed, summary);
    status.update(model::WriteRequester(*resource, view.observed.requesters_verified));
    UpdateStatusOf(kOperation, *resource, status, client);
  }
}

void UpdateStatusOf(const kube::Kind& kind, const Json& resource, const Json& status,
                    io::ObjectClient& client) {
  if (status == At(resource, "/status")) return;
  const absl::Status written = client.SetStatus(kind, resource, status);
  if (written.ok() || absl::IsAborted(written) || absl::IsCancelled(written)) return;
  const kube::Key key = kube::KeyOf(resource);
  LogWarning("cannot write the status kind={} name={}/{} cause={}", kind.name, key.ns, key.name,
             Message(written));
}

}  // namespace quorate::act

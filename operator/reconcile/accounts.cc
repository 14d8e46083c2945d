#include "operator/reconcile/accounts.h"

#include "member/common/api/access.pb.h"
#include "member/common/base/hash.h"
#include "member/common/client/auth_methods.h"
#include "operator/model/accounts_json.h"
#include "operator/plan/access/accounts.h"
#include "operator/reconcile/fields.h"
#include "operator/reconcile/requests.h"

namespace quorate::reconcile {
namespace {

std::string DigestOf(const absl::StatusOr<admin::v1::ListAccessResponse>& held) {
  return held.ok() ? Sha256(held->SerializeAsString()) : held.status().ToString();
}

// An outage says nothing new about a user, and is not worth a write for each.
void ShowAccount(const kube::Kind& kind, const Json& resource, const model::Condition& ready,
                 const std::string& secret, const View& view, Store& store) {
  const bool judged =
      At(resource, "/status/observedGeneration") == At(resource, "/metadata/generation") &&
      TextAt(ConditionOf(resource, "Ready"), "/status") != "Unknown";
  if (ready.status == "Unknown" && judged) return;
  ShowAttached(kind, resource, WriteAccountStatus(ready, secret, resource, view.observed.now),
               store);
}

}  // namespace

void ObserveAccounts(View& view, Members& members) {
  model::Observed& observed = view.observed;
  const std::optional<plan::WithLeader> cluster = plan::IfLeader(observed);
  if (!cluster) return;
  const absl::StatusOr<admin::v1::ListAccessResponse> held =
      members.ListAccess(cluster->leader_name());
  view.accounts_digest = DigestOf(held);
  if (held.ok()) {
    observed.security.accounts = view.secrets->Compare(*held);
  } else {
    observed.security.accounts_error = absl::IsUnimplemented(held.status())
                                           ? "its image is too old for that; set a newer spec.image"
                                           : Message(held.status());
  }
}

bool AccountsHaveChanged(const View& view, Members& members) {
  const std::optional<plan::WithLeader> cluster = plan::IfLeader(view.observed);
  if (!cluster) return !view.accounts_digest.empty();
  return DigestOf(members.ListAccess(cluster->leader_name())) != view.accounts_digest;
}

void ShowAccounts(const View& view, Store& store) {
  const model::Observed& observed = view.observed;
  for (const auto& [name, role] : view.snapshot.All(kRole)) {
    if (!observed.security.roles.contains(name)) continue;
    ShowAccount(kRole, *role, plan::RoleReady(observed, name), "", view, store);
  }
  for (const auto& [name, resource] : view.snapshot.All(kUser)) {
    const model::DeclaredUser* user = model::Find(observed.security.users, name);
    if (user == nullptr) continue;
    ShowAccount(kUser, *resource, plan::UserReady(observed, name),
                plan::SecretOf(observed, *user) != nullptr ? user->secret : "", view, store);
  }
}

absl::Status CarryOut(const model::ChangeAccounts& step, const View& view, Members& members) {
  using enum model::ChangeAccounts::Verb;
  const auto call = [&]<typename Request, typename Response>(
                        client::Method<Request, Response> method, const auto& fill) {
    Request request;
    fill(request);
    return members.Call(step.leader, method, request).status();
  };
  const auto nothing = [](auto&) {};
  const auto login = [&](auto& request) {
    request.set_name(step.user);
    request.set_password(view.secrets->PasswordOf(step.user));
  };
  switch (step.verb) {
    case kAddUser:
      return call(client::kUserAdd, login);
    case kSetPassword:
      return call(client::kUserChangePassword, login);
    case kDeleteUser:
      return call(client::kUserDelete, [&](auto& request) { request.set_name(step.user); });
    case kGrantRole:
      return call(client::kUserGrantRole, [&](auto& request) {
        request.set_user(step.user);
        request.set_role(step.role);
      });
    case kRevokeRole:
      return call(client::kUserRevokeRole, [&](auto& request) {
        request.set_name(step.user);
        request.set_role(step.role);
      });
    case kAddRole:
      return call(client::kRoleAdd, [&](auto& request) { request.set_name(step.role); });
    case kDeleteRole:
      return call(client::kRoleDelete, [&](auto& request) { request.set_role(step.role); });
    case kGrantKeys:
      return call(client::kRoleGrantPermission, [&](auto& request) {
        request.set_name(step.role);
        request.mutable_perm()->set_key(step.keys.key);
        request.mutable_perm()->set_range_end(step.keys.end);
        request.mutable_perm()->set_permtype(static_cast<authpb::Permission::Type>(step.rights));
      });
    case kRevokeKeys:
      return call(client::kRoleRevokePermission, [&](auto& request) {
        request.set_role(step.role);
        request.set_key(step.keys.key);
        request.set_range_end(step.keys.end);
      });
    case kEnableAuth:
      return call(client::kAuthEnable, nothing);
    case kDisableAuth:
      break;
  }
  return call(client::kAuthDisable, nothing);
}

}  // namespace quorate::reconcile

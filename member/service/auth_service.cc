#include "member/service/auth_service.h"

#include "member/common/api/access.pb.h"
#include "member/common/base/errors.h"
#include "member/common/base/hash.h"
#include "member/common/client/auth_methods.h"
#include "member/common/etcd/roles.h"
#include "member/replica/replica.h"
#include "member/requests/login.h"
#include "member/requests/requests.h"
#include "member/service/etcd_methods.h"
#include "member/service/for_root.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;
using admin::v1::ListAccessRequest;
using admin::v1::ListAccessResponse;
using admin::v1::PasswordVersionRequest;
using admin::v1::PasswordVersionResponse;
using api::Command;
using replica::Replica;
using store::Principal;

// Proposes the request as the command's field `kField`.
template <typename Response, auto kField>
void Change(Replica& replica, api::Caller caller,
            std::remove_pointer_t<std::invoke_result_t<decltype(kField), Command>> request,
            Reply<Response> reply) {
  Command command;
  *(command.*kField)() = std::move(request);
  requests::Write(
      replica, std::move(caller), std::move(command),
      Then<api::Result>(std::move(reply), [](const api::Result&) { return Response(); }));
}

// Responds with the result of `kRespond`, after a linearizable read.
template <typename Request, typename Response,
          absl::StatusOr<Response> (*kRespond)(const store::Auth&, const Principal&,
                                               const Request&)>
void Query(Replica& replica, api::Caller caller, Request request, Reply<Response> reply) {
  requests::Read(replica, std::move(caller), requests::Consistency::kLinearizable,
                 Then<Principal>(std::move(reply), [&replica, request = std::move(request)](
                                                       const Principal& principal) {
                   return kRespond(replica.store().auth(), principal, request);
                 }));
}

// A proxy must know what its watchers may read, and should not have to be root for that.
bool IsProxy(const Principal& principal) {
  return principal.user() != nullptr && principal.user()->HasRole(etcd::kProxyRole);
}

// Anyone may ask, so that a client can learn whether it has to log in. As in etcd, a token that is
// sent must still be a real one.
void AuthStatus(Replica& replica, api::Caller caller, pb::AuthStatusRequest /*request*/,
                Reply<pb::AuthStatusResponse> reply) {
  requests::Read(
      replica, std::move(caller), requests::Consistency::kLinearizable,
      [&replica, reply = std::move(reply)](const absl::StatusOr<Principal>& principal) mutable {
        const absl::Status& status = principal.status();
        if (!status.ok() && status != errors::UserEmpty() && status != errors::AuthRevisionOld()) {
          return reply(status);
        }
        pb::AuthStatusResponse response;
        response.set_enabled(replica.store().auth().enabled());
        response.set_authrevision(replica.store().auth().revision());
        reply(std::move(response));
      });
}

absl::StatusOr<pb::AuthUserGetResponse> GetUser(const store::Auth& auth, const Principal& principal,
                                                const pb::AuthUserGetRequest& request) {
  if (!IsProxy(principal)) QUORATE_RETURN_IF_ERROR(principal.RequireRootOrUser(request.name()));
  const auto user = auth.users().find(request.name());
  if (user == auth.users().end()) return errors::UserNotFound();
  pb::AuthUserGetResponse response;
  *response.mutable_roles() = user->second.record.roles();
  return response;
}

absl::StatusOr<pb::AuthUserListResponse> ListUsers(const store::Auth& auth,
                                                   const Principal& principal,
                                                   const pb::AuthUserListRequest& /*request*/) {
  QUORATE_RETURN_IF_ERROR(principal.RequireRoot());
  pb::AuthUserListResponse response;
  for (const auto& [name, user] : auth.users()) response.add_users(name);
  return response;
}

absl::StatusOr<pb::AuthRoleGetResponse> GetRole(const store::Auth& auth, const Principal& principal,
                                                const pb::AuthRoleGetRequest& request) {
  if (!IsProxy(principal)) QUORATE_RETURN_IF_ERROR(principal.RequireRootOrRole(request.role()));
  const auto role = auth.roles().find(request.role());
  if (role == auth.roles().end()) return errors::RoleNotFound();
  pb::AuthRoleGetResponse response;
  if (request.role() == etcd::kRoot) {
    authpb::Permission& everything = *response.add_perm();
    everything.set_permtype(authpb::Permission::READWRITE);
    everything.set_range_end(std::string(1, '\0'));
  } else {
    *response.mutable_perm() = role->second.keypermission();
  }
  return response;
}

absl::StatusOr<pb::AuthRoleListResponse> ListRoles(const store::Auth& auth,
                                                   const Principal& principal,
                                                   const pb::AuthRoleListRequest& /*request*/) {
  QUORATE_RETURN_IF_ERROR(principal.RequireRoot());
  pb::AuthRoleListResponse response;
  for (const auto& [name, role] : auth.roles()) response.add_roles(name);
  return response;
}

void ListAccess(const Replica& replica, const api::Caller& /*caller*/,
                const ListAccessRequest& /*request*/, Reply<ListAccessResponse> reply) {
  const store::Auth& auth = replica.store().auth();
  ListAccessResponse response;
  response.set_auth_enabled(auth.enabled());
  response.set_auth_revision(auth.revision());
  for (const auto& [name, user] : auth.users()) *response.add_users() = user.record;
  for (const auto& [name, role] : auth.roles()) *response.add_roles() = role;
  *response.mutable_quotas() = replica.store().tenant_quotas().List().quotas();
  for (admin::v1::Quota& quota : *response.mutable_quotas()) quota.clear_used_bytes();
  reply(std::move(response));
}

// The stored hash includes a random salt. Without that salt, nobody can test a guessed password
// against the digest.
absl::StatusOr<PasswordVersionResponse> PasswordVersion(const store::Auth& auth,
                                                        const Principal& principal,
                                                        const PasswordVersionRequest& request) {
  if (!IsProxy(principal)) QUORATE_RETURN_IF_ERROR(principal.RequireRootOrUser(request.name()));
  const auto user = auth.users().find(request.name());
  if (user == auth.users().end()) return errors::UserNotFound();
  PasswordVersionResponse response;
  response.set_version(Sha256(user->second.record.password()));
  return response;
}

void AddAccessService(rpc::Router& router, host::Host& host) {
  AddForRoot(router, host, client::kListAccess, requests::Consistency::kLinearizable, ListAccess);
  router.Unary<PasswordVersionRequest, PasswordVersionResponse>(
      "/quorate.admin.v1.Access/PasswordVersion",
      [&host](api::Caller caller, auto request, Reply<PasswordVersionResponse> reply) {
        const absl::StatusOr<Replica*> replica = RunningVoter(host);
        if (!replica.ok()) return reply(replica.status());
        Query<PasswordVersionRequest, PasswordVersionResponse, PasswordVersion>(
            **replica, std::move(caller), std::move(request), std::move(reply));
      });
}

void Authenticate(Replica& replica, api::Caller /*caller*/, pb::AuthenticateRequest request,
                  Reply<pb::AuthenticateResponse> reply) {
  requests::LogIn(replica, std::move(*request.mutable_name()),
                  std::move(*request.mutable_password()),
                  Then<std::string>(std::move(reply), [](std::string token) {
                    pb::AuthenticateResponse response;
                    response.set_token(std::move(token));
                    return response;
                  }));
}

}  // namespace

void AddAuthService(rpc::Router& router, host::Host& host) {
  AddAccessService(router, host);
  EtcdMethods methods(router, host, "Auth");
  methods.Add("Authenticate", Authenticate);
  methods.Add("AuthEnable", &Change<pb::AuthEnableResponse, &Command::mutable_auth_enable>);
  methods.Add("AuthDisable", &Change<pb::AuthDisableResponse, &Command::mutable_auth_disable>);
  methods.Add("AuthStatus", AuthStatus);

  methods.Add("UserGet", &Query<pb::AuthUserGetRequest, pb::AuthUserGetResponse, GetUser>);
  methods.Add("UserList", &Query<pb::AuthUserListRequest, pb::AuthUserListResponse, ListUsers>);
  methods.Add("UserAdd", &Change<pb::AuthUserAddResponse, &Command::mutable_user_add>);
  methods.Add("UserDelete", &Change<pb::AuthUserDeleteResponse, &Command::mutable_user_delete>);
  methods.Add("UserChangePassword",
              &Change<pb::AuthUserChangePasswordResponse, &Command::mutable_user_change_password>);
  methods.Add("UserGrantRole",
              &Change<pb::AuthUserGrantRoleResponse, &Command::mutable_user_grant_role>);
  methods.Add("UserRevokeRole",
              &Change<pb::AuthUserRevokeRoleResponse, &Command::mutable_user_revoke_role>);

  methods.Add("RoleGet", &Query<pb::AuthRoleGetRequest, pb::AuthRoleGetResponse, GetRole>);
  methods.Add("RoleList", &Query<pb::AuthRoleListRequest, pb::AuthRoleListResponse, ListRoles>);
  methods.Add("RoleAdd", &Change<pb::AuthRoleAddResponse, &Command::mutable_role_add>);
  methods.Add("RoleDelete", &Change<pb::AuthRoleDeleteResponse, &Command::mutable_role_delete>);
  methods.Add(
      "RoleGrantPermission",
      &Change<pb::AuthRoleGrantPermissionResponse, &Command::mutable_role_grant_permission>);
  methods.Add(
      "RoleRevokePermission",
      &Change<pb::AuthRoleRevokePermissionResponse, &Command::mutable_role_revoke_permission>);
}

}  // namespace quorate::service

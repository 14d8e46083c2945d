#include "operator/act/accounts.h"

#include "member/common/client/auth_methods.h"
#include "member/common/client/quota_methods.h"

namespace quorate::act {

absl::Status Execute(const model::ChangeAccounts& step, const observe::View& view,
                     io::MemberClient& members) {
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

absl::Status Execute(const model::SetQuota& step, io::MemberClient& members) {
  admin::v1::Quota quota;
  step.subject.is_user ? quota.set_user(step.subject.name) : quota.set_prefix(step.subject.name);
  quota.set_limit(step.limit);
  quota.set_managed(true);
  absl::Status status = members.Call(step.leader, client::kSetQuota, quota).status();
  if (!absl::IsUnimplemented(status)) return absl::IsNotFound(status) ? absl::OkStatus() : status;
  return absl::FailedPreconditionError(
      "the members' image is too old for that; set a newer spec.image");
}

}  // namespace quorate::act

// The member's methods for users and roles that Quorate's own programs call.
#pragma once

#include "member/common/api/access.pb.h"
#include "member/common/api/auth.pb.h"
#include "member/common/client/connection.h"

namespace quorate::client {

inline constexpr Method<admin::v1::ListAccessRequest, admin::v1::ListAccessResponse> kListAccess{
    "/quorate.admin.v1.Access/List"};

inline constexpr Method<etcdserverpb::AuthEnableRequest, etcdserverpb::AuthEnableResponse>
    kAuthEnable{"/etcdserverpb.Auth/AuthEnable"};
inline constexpr Method<etcdserverpb::AuthDisableRequest, etcdserverpb::AuthDisableResponse>
    kAuthDisable{"/etcdserverpb.Auth/AuthDisable"};
inline constexpr Method<etcdserverpb::AuthUserAddRequest, etcdserverpb::AuthUserAddResponse>
    kUserAdd{"/etcdserverpb.Auth/UserAdd"};
inline constexpr Method<etcdserverpb::AuthUserChangePasswordRequest,
                        etcdserverpb::AuthUserChangePasswordResponse>
    kUserChangePassword{"/etcdserverpb.Auth/UserChangePassword"};
inline constexpr Method<etcdserverpb::AuthUserDeleteRequest, etcdserverpb::AuthUserDeleteResponse>
    kUserDelete{"/etcdserverpb.Auth/UserDelete"};
inline constexpr Method<etcdserverpb::AuthUserGrantRoleRequest,
                        etcdserverpb::AuthUserGrantRoleResponse>
    kUserGrantRole{"/etcdserverpb.Auth/UserGrantRole"};
inline constexpr Method<etcdserverpb::AuthUserRevokeRoleRequest,
                        etcdserverpb::AuthUserRevokeRoleResponse>
    kUserRevokeRole{"/etcdserverpb.Auth/UserRevokeRole"};
inline constexpr Method<etcdserverpb::AuthRoleAddRequest, etcdserverpb::AuthRoleAddResponse>
    kRoleAdd{"/etcdserverpb.Auth/RoleAdd"};
inline constexpr Method<etcdserverpb::AuthRoleDeleteRequest, etcdserverpb::AuthRoleDeleteResponse>
    kRoleDelete{"/etcdserverpb.Auth/RoleDelete"};
inline constexpr Method<etcdserverpb::AuthRoleGrantPermissionRequest,
                        etcdserverpb::AuthRoleGrantPermissionResponse>
    kRoleGrantPermission{"/etcdserverpb.Auth/RoleGrantPermission"};
inline constexpr Method<etcdserverpb::AuthRoleRevokePermissionRequest,
                        etcdserverpb::AuthRoleRevokePermissionResponse>
    kRoleRevokePermission{"/etcdserverpb.Auth/RoleRevokePermission"};

}  // namespace quorate::client

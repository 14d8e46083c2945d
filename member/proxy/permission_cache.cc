#include "member/proxy/permission_cache.h"

#include <algorithm>

#include "member/common/api/access.pb.h"
#include "member/common/base/log.h"
#include "member/common/etcd/roles.h"
#include "member/proxy/identity.h"

namespace quorate::proxy {

namespace pb = etcdserverpb;

void PermissionCache::Check(std::set<std::string> users, Task on_checked) {
  users_ = std::move(users);
  on_checked_ = std::move(on_checked);
  ReadAuthStatus();
}

PermissionCache::Decision PermissionCache::Decide(const std::string& user,
                                                  etcd::KeyRange range) const {
  if (mode_ == Mode::kAuthOff) return Decision::kAllowed;
  if (mode_ != Mode::kRolesReadable || user.empty()) return Decision::kAskCluster;
  const auto keys = readable_.find(user);
  if (keys == readable_.end()) return Decision::kUnchecked;
  return keys->second.Covers(range) ? Decision::kAllowed : Decision::kDenied;
}

std::string_view PermissionCache::PasswordVersion(const std::string& user) const {
  const auto found = password_versions_.find(user);
  return found == password_versions_.end() ? std::string_view() : found->second;
}

void PermissionCache::OnLogin() {
  if (mode_ == Mode::kAuthOff) mode_ = Mode::kUnknown;
}

void PermissionCache::ReadAuthStatus() {
  credential_.CallAs<pb::AuthStatusResponse>(
      "/etcdserverpb.Auth/AuthStatus", pb::AuthStatusRequest(),
      [this, now = clock_.Now()](const absl::StatusOr<pb::AuthStatusResponse>& status) {
        checked_at_ = now;
        status.ok() ? OnStatus(*status) : OnFailure(status.status());
      });
}

// Users and roles are read one by one, so they are valid only if a later AuthStatus shows that
// nothing changed in between.
void PermissionCache::OnStatus(const pb::AuthStatusResponse& status) {
  if (!status.enabled()) return Finish(Mode::kAuthOff);
  if (!credential_.exists()) return OnFailure(Credential::MissingError());
  const std::pair version(status.header().cluster_id(), status.authrevision());
  if (std::exchange(version_, version) != version) {
    roles_of_.clear();
    permissions_of_.clear();
    password_versions_.clear();
    readable_.clear();
  }
  ReadMissing();
  if (pending_reads_ > 0) return;
  ComputeReadableKeys();
  Finish(Mode::kRolesReadable);
}

void PermissionCache::ReadMissing() {
  // Anyone may call AuthStatus. Reading this role shows whether the credential works, even while
  // nobody watches.
  std::set<std::string> roles = {etcd::kRoot};
  for (const std::string& user : users_) {
    if (const auto known = roles_of_.find(user); known != roles_of_.end()) {
      roles.insert(known->second.begin(), known->second.end());
    } else {
      ReadUser(user);
    }
    if (!password_versions_.contains(user)) ReadPasswordVersion(user);
  }
  for (const std::string& role : roles) {
    if (!permissions_of_.contains(role)) ReadRole(role);
  }
}

void PermissionCache::ReadUser(const std::string& user) {
  pb::AuthUserGetRequest request;
  request.set_name(user);
  ++pending_reads_;
  credential_.CallAs<pb::AuthUserGetResponse>(
      "/etcdserverpb.Auth/UserGet", request,
      [this, user](absl::StatusOr<pb::AuthUserGetResponse> found) {
        if (IsError(found.status(), errors::UserNotFound)) found.emplace();
        if (found.ok()) roles_of_[user].assign(found->roles().begin(), found->roles().end());
        OnRead(found.status());
      });
}

void PermissionCache::ReadPasswordVersion(const std::string& user) {
  using Response = admin::v1::PasswordVersionResponse;
  admin::v1::PasswordVersionRequest request;
  request.set_name(user);
  ++pending_reads_;
  credential_.CallAs<Response>(kPasswordVersionPath, request,
                               [this, user](absl::StatusOr<Response> found) {
                                 if (absl::IsUnimplemented(found.status()) ||
                                     IsError(found.status(), errors::UserNotFound)) {
                                   found.emplace();
                                 }
                                 if (found.ok()) password_versions_[user] = found->version();
                                 OnRead(found.status());
                               });
}

void PermissionCache::ReadRole(const std::string& role) {
  pb::AuthRoleGetRequest request;
  request.set_role(role);
  ++pending_reads_;
  credential_.CallAs<pb::AuthRoleGetResponse>(
      "/etcdserverpb.Auth/RoleGet", request,
      [this, role](absl::StatusOr<pb::AuthRoleGetResponse> found) {
        if (IsError(found.status(), errors::RoleNotFound)) found.emplace();
        if (found.ok()) permissions_of_[role].assign(found->perm().begin(), found->perm().end());
        OnRead(found.status());
      });
}

void PermissionCache::OnRead(const absl::Status& status) {
  failure_.Update(status);
  if (--pending_reads_ > 0) return;
  failure_.ok() ? ReadAuthStatus() : OnFailure(std::exchange(failure_, {}));
}

void PermissionCache::ComputeReadableKeys() {
  for (const std::string& user : users_) {
    if (readable_.contains(user)) continue;
    etcd::KeySet& keys = readable_[user];
    for (const std::string& role : roles_of_[user]) {
      if (role == etcd::kRoot) keys.Add(etcd::KeyRange::From(""));
      for (const authpb::Permission& permission : permissions_of_[role]) {
        if (permission.permtype() == authpb::Permission::WRITE) continue;
        keys.Add(etcd::KeyRange::Of(permission));
      }
    }
  }
}

void PermissionCache::Finish(Mode mode) {
  if (std::exchange(mode_, mode) == Mode::kRolesUnreadable && mode != Mode::kRolesUnreadable) {
    LogInfo("watches are shared again");
  }
  std::exchange(on_checked_, nullptr)();
}

void PermissionCache::OnFailure(const absl::Status& cause) {
  if (!absl::IsPermissionDenied(cause) && !absl::IsUnimplemented(cause)) {
    on_checked_ = nullptr;
    return;
  }
  if (mode_ != Mode::kRolesUnreadable) {
    LogWarning(
        "cannot read roles, so watches are not shared; --user needs the role root, or on "
        "Quorate quorate:proxy cause={}",
        Message(cause));
  }
  Finish(Mode::kRolesUnreadable);
}

}  // namespace quorate::proxy

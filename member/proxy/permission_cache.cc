#include "member/proxy/permission_cache.h"

#include <algorithm>

#include "member/common/api/access.pb.h"
#include "member/common/base/log.h"
#include "member/common/etcd/roles.h"
#include "member/proxy/identity.h"

namespace quorate::proxy {

namespace pb = etcdserverpb;

void Warden::Check(std::set<std::string> users, Task on_checked) {
  users_ = std::move(users);
  on_checked_ = std::move(on_checked);
  AskStatus();
}

Warden::Verdict Warden::Judge(const std::string& user, etcd::KeyRange range) const {
  if (mode_ == Mode::kOpen) return Verdict::kAllowed;
  if (mode_ != Mode::kGuarded || user.empty()) return Verdict::kUnknowable;
  const auto rights = readable_.find(user);
  if (rights == readable_.end()) return Verdict::kUnchecked;
  return rights->second.Covers(range) ? Verdict::kAllowed : Verdict::kDenied;
}

std::string_view Warden::PasswordVersion(const std::string& user) const {
  const auto found = password_versions_.find(user);
  return found == password_versions_.end() ? std::string_view() : found->second;
}

void Warden::NoteLogin() {
  if (mode_ == Mode::kOpen) mode_ = Mode::kUnknown;
}

void Warden::AskStatus() {
  credential_.Ask<pb::AuthStatusResponse>(
      "/etcdserverpb.Auth/AuthStatus", pb::AuthStatusRequest(),
      [this, now = clock_.Now()](const absl::StatusOr<pb::AuthStatusResponse>& status) {
        checked_at_ = now;
        status.ok() ? OnStatus(*status) : Abandon(status.status());
      });
}

// Users and roles are read one by one, so they count only once a later status shows that nothing
// changed in between.
void Warden::OnStatus(const pb::AuthStatusResponse& status) {
  if (!status.enabled()) return Conclude(Mode::kOpen);
  if (!credential_.exists()) return Conclude(Mode::kBlind);
  const std::pair version(status.header().cluster_id(), status.authrevision());
  if (std::exchange(version_, version) != version) {
    roles_of_.clear();
    permissions_of_.clear();
    password_versions_.clear();
    readable_.clear();
  }
  ReadMissing();
  if (unanswered_ > 0) return;
  GatherRights();
  Conclude(Mode::kGuarded);
}

void Warden::ReadMissing() {
  std::set<std::string> roles;
  for (const std::string& user : users_) {
    if (const auto known = roles_of_.find(user); known != roles_of_.end()) {
      roles.insert(known->second.begin(), known->second.end());
    } else {
      ReadUser(user);
    }
    if (!password_versions_.contains(user)) ReadPasswordVersion(user);
  }
  for (const std::string& role : roles) {
    if (role != etcd::kRoot && !permissions_of_.contains(role)) ReadRole(role);
  }
}

void Warden::ReadUser(const std::string& user) {
  pb::AuthUserGetRequest request;
  request.set_name(user);
  ++unanswered_;
  credential_.Ask<pb::AuthUserGetResponse>(
      "/etcdserverpb.Auth/UserGet", request,
      [this, user](absl::StatusOr<pb::AuthUserGetResponse> found) {
        if (Is(found.status(), errors::UserNotFound)) found.emplace();
        if (found.ok()) roles_of_[user].assign(found->roles().begin(), found->roles().end());
        OnRead(found.status());
      });
}

void Warden::ReadPasswordVersion(const std::string& user) {
  using Response = admin::v1::PasswordVersionResponse;
  admin::v1::PasswordVersionRequest request;
  request.set_name(user);
  ++unanswered_;
  credential_.Ask<Response>(
      kPasswordVersionPath, request, [this, user](absl::StatusOr<Response> found) {
        if (absl::IsUnimplemented(found.status()) || Is(found.status(), errors::UserNotFound)) {
          found.emplace();
        }
        if (found.ok()) password_versions_[user] = found->version();
        OnRead(found.status());
      });
}

void Warden::ReadRole(const std::string& role) {
  pb::AuthRoleGetRequest request;
  request.set_role(role);
  ++unanswered_;
  credential_.Ask<pb::AuthRoleGetResponse>(
      "/etcdserverpb.Auth/RoleGet", request,
      [this, role](absl::StatusOr<pb::AuthRoleGetResponse> found) {
        if (Is(found.status(), errors::RoleNotFound)) found.emplace();
        if (found.ok()) permissions_of_[role].assign(found->perm().begin(), found->perm().end());
        OnRead(found.status());
      });
}

void Warden::OnRead(const absl::Status& status) {
  failure_.Update(status);
  if (--unanswered_ > 0) return;
  failure_.ok() ? AskStatus() : Abandon(std::exchange(failure_, {}));
}

void Warden::GatherRights() {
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

void Warden::Conclude(Mode mode) {
  if (std::exchange(mode_, mode) == Mode::kBlind && mode != Mode::kBlind) {
    LogInfo("watches are shared again");
  }
  std::exchange(on_checked_, nullptr)();
}

void Warden::Abandon(const absl::Status& cause) {
  if (!absl::IsPermissionDenied(cause) && !absl::IsUnimplemented(cause)) {
    on_checked_ = nullptr;
    return;
  }
  if (mode_ != Mode::kBlind) {
    LogWarning(
        "cannot read roles, so watches are not shared; --user needs the role root, or on "
        "Quorate quorate:proxy cause={}",
        Message(cause));
  }
  Conclude(Mode::kBlind);
}

}  // namespace quorate::proxy

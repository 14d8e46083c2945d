#include "member/store/auth.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/common/etcd/roles.h"

namespace quorate::store {
namespace {

using api::Command;
using authpb::Permission;

// Empty for a user who may not have a password.
absl::StatusOr<std::string> DecodeHash(const authpb::UserAddOptions& options,
                                       const std::string& base64) {
  std::string hash;
  if (!options.no_password() && !absl::Base64Unescape(base64, &hash)) {
    return errors::NoPasswordUser();
  }
  return hash;
}

void DropRole(User& user, const std::string& role) {
  auto& roles = *user.record.mutable_roles();
  roles.erase(std::remove(roles.begin(), roles.end(), role), roles.end());
}

// Returns whether the role had a permission for exactly that range.
bool DropPermission(authpb::Role& role, const std::string& key, const std::string& range_end) {
  auto& permissions = *role.mutable_keypermission();
  const auto kept = std::remove_if(permissions.begin(), permissions.end(), [&](const auto& held) {
    return held.key() == key && held.range_end() == range_end;
  });
  const bool found = kept != permissions.end();
  permissions.erase(kept, permissions.end());
  return found;
}

}  // namespace

Auth::Auth(engine::Batch& batch, const History& history)
    : batch_(batch), history_(history), tokens_(batch) {
  settings_.set_revision(1);
}

absl::StatusOr<Principal> Auth::Identify(const api::Caller& caller) const {
  if (!enabled() || caller.trusted()) return Principal::Unrestricted();
  if (caller.has_token()) {
    const std::string* user = tokens_.UserOf(caller.token().hash());
    if (user == nullptr) return errors::InvalidToken();
    return PrincipalOf(*user);
  }
  if (caller.has_claims()) {
    // A signed token cannot be revoked, so any change to users or roles invalidates it.
    if (caller.claims().auth_revision() < revision()) return errors::AuthRevisionOld();
    return PrincipalOf(caller.claims().user());
  }
  if (caller.certificate_name().empty()) return errors::UserEmpty();
  return PrincipalOf(caller.certificate_name());
}

std::string_view Auth::NameOf(const api::Caller& caller) const {
  if (caller.has_claims()) return caller.claims().user();
  if (!caller.has_token()) return caller.certificate_name();
  const std::string* user = tokens_.UserOf(caller.token().hash());
  return user != nullptr ? std::string_view(*user) : "";
}

absl::StatusOr<std::string> Auth::PasswordHash(const std::string& user) const {
  if (!enabled()) return errors::AuthNotEnabled();
  const User* found = FindUser(user);
  if (found == nullptr) return errors::AuthFailed();
  if (found->record.options().no_password()) return errors::NoPasswordUser();
  return found->record.password();
}

absl::Status Auth::Apply(const Command& command, uint64_t time_ms) {
  switch (command.action_case()) {
    case Command::kIssueToken:
      return IssueToken(command.issue_token(), time_ms);
    case Command::kTouchTokens:
      for (const std::string& hash : command.touch_tokens().hashes()) tokens_.Touch(hash, time_ms);
      return absl::OkStatus();
    case Command::kExpireTokens:
      tokens_.Expire(time_ms);
      return absl::OkStatus();
    case Command::kAuthEnable:
      return Enable();
    case Command::kAuthDisable:
      return Disable();
    case Command::kUserAdd:
      return AddUser(command.user_add());
    case Command::kUserDelete:
      return DeleteUser(command.user_delete().name());
    case Command::kUserChangePassword:
      return ChangePassword(command.user_change_password());
    case Command::kUserGrantRole:
      return GrantRole(command.user_grant_role().user(), command.user_grant_role().role());
    case Command::kUserRevokeRole:
      return RevokeRole(command.user_revoke_role().name(), command.user_revoke_role().role());
    case Command::kRoleAdd:
      return AddRole(command.role_add().name());
    case Command::kRoleDelete:
      return DeleteRole(command.role_delete().role());
    case Command::kRoleGrantPermission:
      return GrantPermission(command.role_grant_permission());
    case Command::kRoleRevokePermission:
      return RevokePermission(command.role_revoke_permission());
    default:
      // Skipping the command would make this member differ from members that know the command.
      return absl::DataLossError("the log holds a command that this version does not know");
  }
}

absl::Status Auth::Enable() {
  if (enabled()) return absl::OkStatus();
  const User* root = FindUser(etcd::kRoot);
  if (root == nullptr) return errors::RootUserMissing();
  if (!root->HasRole(etcd::kRoot)) return errors::RootRoleMissing();
  settings_.set_enabled(true);
  Save(batch_, Table::kAuthSettings, "", settings_);
  return absl::OkStatus();
}

absl::Status Auth::Disable() {
  if (!enabled()) return absl::OkStatus();
  settings_.set_enabled(false);
  tokens_.EndAll();
  return CountChange();
}

absl::Status Auth::IssueToken(const api::IssueToken& request, uint64_t time_ms) {
  QUORATE_ASSIGN_OR_RETURN(const std::string hash, PasswordHash(request.user()));
  if (hash != request.password_hash()) return errors::AuthFailed();
  tokens_.Issue(request.token_hash(), request.user(), request.ttl_ms(), time_ms);
  return absl::OkStatus();
}

absl::Status Auth::AddUser(const etcdserverpb::AuthUserAddRequest& request) {
  if (request.name().empty()) return errors::UserEmpty();
  if (users_.contains(request.name())) return errors::UserExists();
  QUORATE_ASSIGN_OR_RETURN(std::string hash,
                           DecodeHash(request.options(), request.hashedpassword()));
  User& user = users_[request.name()];
  user.record.set_name(request.name());
  user.record.set_password(std::move(hash));
  user.record.mutable_options()->set_no_password(request.options().no_password());
  SaveUser(user);
  return CountChange();
}

absl::Status Auth::DeleteUser(const std::string& name) {
  if (enabled() && name == etcd::kRoot) return errors::InvalidAuthManagement();
  if (users_.erase(name) == 0) return errors::UserNotFound();
  Erase(batch_, Table::kUsers, name);
  tokens_.EndAllOf(name);
  return CountChange();
}

absl::Status Auth::ChangePassword(const etcdserverpb::AuthUserChangePasswordRequest& request) {
  if (!users_.contains(request.name())) return errors::UserNotFound();
  User& user = users_[request.name()];
  QUORATE_ASSIGN_OR_RETURN(std::string hash,
                           DecodeHash(user.record.options(), request.hashedpassword()));
  user.record.set_password(std::move(hash));
  SaveUser(user);
  tokens_.EndAllOf(request.name());
  return CountChange();
}

absl::Status Auth::GrantRole(const std::string& name, const std::string& role) {
  if (!users_.contains(name)) return errors::UserNotFound();
  if (role != etcd::kRoot && !roles_.contains(role)) return errors::RoleNotFound();
  User& user = users_[name];
  if (user.HasRole(role)) return absl::OkStatus();
  user.record.add_roles(role);
  std::sort(user.record.mutable_roles()->begin(), user.record.mutable_roles()->end());
  SaveUser(user);
  return CountChange();
}

absl::Status Auth::RevokeRole(const std::string& name, const std::string& role) {
  if (enabled() && name == etcd::kRoot && role == etcd::kRoot)
    return errors::InvalidAuthManagement();
  if (!users_.contains(name)) return errors::UserNotFound();
  User& user = users_[name];
  if (!user.HasRole(role)) return errors::RoleNotGranted();
  DropRole(user, role);
  SaveUser(user);
  return CountChange();
}

absl::Status Auth::AddRole(const std::string& name) {
  if (name.empty()) return errors::RoleEmpty();
  if (roles_.contains(name)) return errors::RoleExists();
  authpb::Role& role = roles_[name];
  role.set_name(name);
  SaveRole(role);
  return CountChange();
}

absl::Status Auth::DeleteRole(const std::string& name) {
  if (enabled() && name == etcd::kRoot) return errors::InvalidAuthManagement();
  if (roles_.erase(name) == 0) return errors::RoleNotFound();
  Erase(batch_, Table::kRoles, name);
  for (auto& [user_name, user] : users_) {
    if (!user.HasRole(name)) continue;
    DropRole(user, name);
    SaveUser(user);
  }
  return CountChange();
}

absl::Status Auth::GrantPermission(const etcdserverpb::AuthRoleGrantPermissionRequest& request) {
  if (!request.has_perm()) return errors::PermissionNotGiven();
  const Permission& granted = request.perm();
  if (granted.key().empty() || KeyRange::Of(granted).empty())
    return errors::InvalidAuthManagement();
  if (!roles_.contains(request.name())) return errors::RoleNotFound();
  authpb::Role& role = roles_[request.name()];
  DropPermission(role, granted.key(), granted.range_end());
  *role.add_keypermission() = granted;
  auto& permissions = *role.mutable_keypermission();
  std::stable_sort(permissions.pointer_begin(), permissions.pointer_end(),
                   [](const Permission* a, const Permission* b) { return a->key() < b->key(); });
  SaveRole(role);
  return CountChange();
}

absl::Status Auth::RevokePermission(const etcdserverpb::AuthRoleRevokePermissionRequest& request) {
  if (!roles_.contains(request.role())) return errors::RoleNotFound();
  authpb::Role& role = roles_[request.role()];
  if (!DropPermission(role, request.key(), request.range_end())) {
    return errors::PermissionNotGranted();
  }
  SaveRole(role);
  return CountChange();
}

void Auth::AdoptUser(const std::string& name, const std::optional<authpb::User>& record) {
  const User* known = FindUser(name);
  if (known != nullptr && (!record || record->password() != known->record.password())) {
    tokens_.EndAllOf(name);
  }
  if (record) {
    users_[name].record = *record;
    SaveUser(users_[name]);
  } else if (users_.erase(name) > 0) {
    Erase(batch_, Table::kUsers, name);
  }
}

void Auth::AdoptRole(const std::string& name, const std::optional<authpb::Role>& record) {
  if (record) return SaveRole(roles_[name] = *record);
  if (roles_.erase(name) > 0) Erase(batch_, Table::kRoles, name);
  for (auto& [user_name, user] : users_) user.permissions.reset();
}

void Auth::AdoptSettings(const api::AuthSettings& settings) {
  settings_ = settings;
  if (!enabled()) tokens_.EndAll();
  Save(batch_, Table::kAuthSettings, "", settings_);
}

void Auth::OutdateSignedTokens() {
  settings_.set_revision(settings_.revision() + kAuthRevisionJump);
  Save(batch_, Table::kAuthSettings, "", settings_);
}

const User* Auth::FindUser(const std::string& name) const {
  const auto user = users_.find(name);
  return user == users_.end() ? nullptr : &user->second;
}

Principal Auth::PrincipalOf(const std::string& name) const {
  const User* user = FindUser(name);
  if (user != nullptr && !user->permissions) user->permissions = GatherPermissions(*user);
  return Principal::Of(user, history_);
}

Permissions Auth::GatherPermissions(const User& user) const {
  Permissions all{.root = user.HasRole(etcd::kRoot)};
  for (const std::string& name : user.record.roles()) {
    const auto role = roles_.find(name);
    if (role == roles_.end()) continue;
    for (const Permission& permission : role->second.keypermission()) {
      const Permission::Type type = permission.permtype();
      const bool both = type == Permission::READWRITE;
      if (both || type == Permission::READ) all.readable.Add(KeyRange::Of(permission));
      if (both || type == Permission::WRITE) all.writable.Add(KeyRange::Of(permission));
    }
  }
  return all;
}

void Auth::SaveUser(User& user) {
  Save(batch_, Table::kUsers, user.record.name(), user.record);
  user.permissions.reset();
}

void Auth::SaveRole(const authpb::Role& role) {
  Save(batch_, Table::kRoles, role.name(), role);
  for (auto& [name, user] : users_) {
    if (user.permissions && user.HasRole(role.name())) user.permissions.reset();
  }
}

absl::Status Auth::CountChange() {
  settings_.set_revision(settings_.revision() + 1);
  Save(batch_, Table::kAuthSettings, "", settings_);
  return absl::OkStatus();
}

absl::Status Auth::Load(Table table, std::string_view name, std::string_view bytes) {
  switch (table) {
    case Table::kRoles:
      return Parse(bytes, roles_[std::string(name)]);
    case Table::kAuthSettings:
      return Parse(bytes, settings_);
    case Table::kTokens:
      return tokens_.Load(name, bytes);
    case Table::kUsers:
      return Parse(bytes, users_[std::string(name)].record);
    default:
      return absl::DataLossError("the state holds a table that this version does not know");
  }
}

}  // namespace quorate::store

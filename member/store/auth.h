#pragma once

#include <map>
#include <string>

#include "member/common/api/command.pb.h"
#include "member/common/api/storage.pb.h"
#include "member/store/principal.h"
#include "member/store/tables.h"
#include "member/store/tokens.h"

namespace quorate::store {

// A signed token becomes invalid once the auth revision passes the token's revision. So a cluster
// that may have missed changes raises its auth revision by this much.
inline constexpr uint64_t kAuthRevisionJump = 1'000'000;

// Users, roles and tokens, and whether they are enforced.
class Auth {
 public:
  // Changes are added to `batch`.
  Auth(engine::Batch& batch, const History& history);

  bool enabled() const { return settings_.enabled(); }
  // Counts the changes to users and roles.
  uint64_t revision() const { return settings_.revision(); }
  const std::map<std::string, User>& users() const { return users_; }
  const std::map<std::string, authpb::Role>& roles() const { return roles_; }
  const Tokens& tokens() const { return tokens_; }

  // Fails if auth is on and the caller has no identity, or a token that is not valid.
  absl::StatusOr<Principal> Identify(const api::Caller& caller) const;
  // The user that a caller stands for, even while auth is off. Empty if there is none.
  std::string_view NameOf(const api::Caller& caller) const;
  // The hash that a password must match for `user` to log in.
  absl::StatusOr<std::string> PasswordHash(const std::string& user) const;

  // Applies an authorised auth command. A command that fails changes nothing.
  absl::Status Apply(const api::Command& command, uint64_t time_ms);

  // For a standby, whose users and roles are those of its source. An unset record deletes one.
  void AdoptUser(const std::string& name, const std::optional<authpb::User>& record);
  void AdoptRole(const std::string& name, const std::optional<authpb::Role>& record);
  void AdoptSettings(const api::AuthSettings& settings);

  // For when another cluster may have signed tokens after changes that this one lacks.
  void OutdateSignedTokens();

  // For opening a store: each record of auth's tables, in order.
  absl::Status Load(Table table, std::string_view name, std::string_view bytes);

 private:
  absl::Status Enable();
  absl::Status Disable();
  absl::Status IssueToken(const api::IssueToken& request, uint64_t time_ms);
  absl::Status AddUser(const etcdserverpb::AuthUserAddRequest& request);
  absl::Status DeleteUser(const std::string& name);
  absl::Status ChangePassword(const etcdserverpb::AuthUserChangePasswordRequest& request);
  absl::Status GrantRole(const std::string& name, const std::string& role);
  absl::Status RevokeRole(const std::string& name, const std::string& role);
  absl::Status AddRole(const std::string& name);
  absl::Status DeleteRole(const std::string& name);
  absl::Status GrantPermission(const etcdserverpb::AuthRoleGrantPermissionRequest& request);
  absl::Status RevokePermission(const etcdserverpb::AuthRoleRevokePermissionRequest& request);

  const User* FindUser(const std::string& name) const;
  Principal PrincipalOf(const std::string& name) const;
  Permissions GatherPermissions(const User& user) const;
  void SaveUser(User& user);
  void SaveRole(const authpb::Role& role);
  absl::Status CountChange();

  engine::Batch& batch_;
  const History& history_;
  api::AuthSettings settings_;
  std::map<std::string, User> users_;
  std::map<std::string, authpb::Role> roles_;
  Tokens tokens_;
};

}  // namespace quorate::store

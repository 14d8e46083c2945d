#pragma once

#include <string_view>

#include "member/api/command.pb.h"
#include "member/base/status.h"
#include "member/store/key_range.h"

namespace quorate::store {

// The name of the all-powerful role, and of the user that must hold it while auth is on.
inline constexpr char kRoot[] = "root";

// A user, with the union of its roles' permissions.
struct User {
  authpb::User record;
  KeySet readable;
  KeySet writable;

  bool HasRole(std::string_view role) const;
};

// What a caller may do. It is valid until the next command is applied.
class Principal {
 public:
  static Principal Unrestricted() { return {nullptr, true}; }
  // `user` is null for a certificate whose name is no user's.
  static Principal Of(const User* user) { return {user, user != nullptr && user->HasRole(kRoot)}; }

  absl::Status RequireRoot() const;
  absl::Status RequireRootOrUser(std::string_view name) const;
  absl::Status RequireRootOrRole(std::string_view role) const;

  absl::Status Permits(const etcdserverpb::RangeRequest& request) const;
  // Every op must be allowed, in both branches and at every depth.
  absl::Status Permits(const etcdserverpb::TxnRequest& request) const;
  absl::Status Permits(const api::Command& command) const;

 private:
  Principal(const User* user, bool root) : user_(user), root_(root) {}

  bool MayRead(KeyRange range) const;
  bool MayWrite(KeyRange range, bool reads_too) const;
  bool May(const etcdserverpb::PutRequest& request) const;
  bool May(const etcdserverpb::DeleteRangeRequest& request) const;
  bool May(const etcdserverpb::TxnRequest& request) const;
  bool May(const etcdserverpb::RequestOp& op) const;

  const User* user_;
  bool root_;
};

}  // namespace quorate::store

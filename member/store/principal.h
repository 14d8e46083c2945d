#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <string_view>

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"
#include "member/common/etcd/key_range.h"
#include "member/store/history.h"

namespace quorate::store {

// The union of some roles' permissions.
struct Permissions {
  bool root = false;
  KeySet readable;
  KeySet writable;
};

struct User {
  authpb::User record;
  // Gathered when the user is next identified, so that one change to a role does not cost its
  // permissions times its users.
  mutable std::optional<Permissions> permissions;

  bool HasRole(std::string_view role) const;
};

// What a caller may do. It is valid until the next command is applied.
class Principal {
 public:
  static Principal Unrestricted() { return {nullptr, nullptr, true}; }
  // `user` has its permissions gathered, or is null for a name that is no user's. `history` says
  // which keys a lease has.
  static Principal Of(const User* user, const History& history) {
    return {user, &history, user != nullptr && user->permissions->root};
  }

  // Null while auth is off, for a trusted caller, and for a name that is no user's.
  const User* user() const { return user_; }
  bool MayRead(KeyRange range) const;
  // Whether it may read, or write, every key that is attached to `lease`. It takes one look for
  // each permitted range that holds any of them.
  bool MayReadLease(int64_t lease) const;
  bool MayWriteLease(int64_t lease) const;
  // So many that those looks can be costly.
  bool HasManyRanges() const;

  absl::Status RequireRoot() const;
  absl::Status RequireRootOrUser(std::string_view name) const;
  absl::Status RequireRootOrRole(std::string_view role) const;

  absl::Status Permits(const etcdserverpb::RangeRequest& request) const;
  // Every op must be allowed, in both branches and at every depth.
  absl::Status Permits(const etcdserverpb::TxnRequest& request) const;
  absl::Status Permits(const api::Command& command) const;

 private:
  // Those that a Txn's puts have been found to be allowed.
  using CheckedLeases = absl::flat_hash_set<int64_t>;

  Principal(const User* user, const History* history, bool root)
      : user_(user), history_(history), root_(root) {}

  bool MayWrite(KeyRange range, bool reads_too) const;
  bool May(const etcdserverpb::PutRequest& request, CheckedLeases* checked) const;
  bool May(const etcdserverpb::DeleteRangeRequest& request) const;
  bool May(const etcdserverpb::TxnRequest& request, CheckedLeases& checked) const;
  bool May(const etcdserverpb::RequestOp& op, CheckedLeases& checked) const;

  const User* user_;
  const History* history_;
  bool root_;
};

}  // namespace quorate::store

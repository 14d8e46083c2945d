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
  // Computed when the user is next identified. Otherwise each change to a role would cost its
  // permissions times its users.
  mutable std::optional<Permissions> permissions;

  bool HasRole(std::string_view role) const;
};

// What a caller may do. It is valid until the next command is applied.
class Principal {
 public:
  static Principal Unrestricted() { return {nullptr, nullptr, true}; }
  // `user` must have its permissions computed, and is null for an unknown name. `history` says
  // which keys a lease has.
  static Principal Of(const User* user, const History& history) {
    return {user, &history, user != nullptr && user->permissions->root};
  }

  // Null while auth is off, for a trusted caller, and for an unknown user name.
  const User* user() const { return user_; }
  bool MayRead(KeyRange range) const;
  // Whether the caller may read, or write, every key that is attached to `lease`. This takes one
  // lookup for each permitted range that holds any of those keys.
  bool MayReadLease(int64_t lease) const;
  bool MayWriteLease(int64_t lease) const;
  // Whether the caller has so many permitted ranges that those lookups can be expensive.
  bool HasManyRanges() const;

  absl::Status RequireRoot() const;
  absl::Status RequireRootOrUser(std::string_view name) const;
  absl::Status RequireRootOrRole(std::string_view role) const;

  absl::Status Permits(const etcdserverpb::RangeRequest& request) const;
  // Every op must be allowed, in both branches and at every depth.
  absl::Status Permits(const etcdserverpb::TxnRequest& request) const;
  absl::Status Permits(const api::Command& command) const;

 private:
  // The leases that earlier puts of a Txn were already allowed to use.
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

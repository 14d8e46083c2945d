// Users and roles: as QuorateUsers and QuorateRoles declare them, and as the members hold them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "operator/model/quotas.h"
#include "operator/model/spec.h"

namespace quorate::model {

// Each of these names is both a user and a role. No resource can have a name with a colon.
inline constexpr char kRoot[] = "root";
inline constexpr char kProxyUser[] = "quorate:proxy";

// A role that no user has. Its permissions, for the keys user/NAME and role/NAME, list the accounts
// that the operator has created. The list is stored with the data, so it is right for any point
// that is restored.
inline constexpr char kLedgerRole[] = "quorate:managed";

// As in etcd: an empty end means the one key, and a zero byte means no end.
struct KeySpan {
  std::string key;
  std::string end;

  auto operator<=>(const KeySpan&) const = default;
};

// Numbered as in etcd's API.
enum class Rights { kRead, kWrite, kReadWrite };

using Permissions = std::map<KeySpan, Rights>;

struct DeclaredUser {
  std::string name;
  std::string uid;  // Empty if it has no resource of its own.
  std::set<std::string> roles;
  std::optional<SecretKey> password;

  // The name, labels and annotations of the user's Secret.
  std::string secret;
  std::map<std::string, std::string> labels;
  std::map<std::string, std::string> annotations;

  bool operator==(const DeclaredUser&) const = default;
};

struct ActualUser {
  std::set<std::string> roles;
  bool passwordless = false;  // Created without a password, so none can ever be set.
  bool has_password_of_secret = false;
  bool hash_is_unchecked = false;  // It is too costly to compare, so the last field is false.

  bool operator==(const ActualUser&) const = default;
};

struct Accounts {
  bool auth = false;
  std::map<std::string, ActualUser> users;
  std::map<std::string, Permissions> roles;
  std::map<QuotaSubject, ActualQuota> quotas;

  bool operator==(const Accounts&) const = default;
};

// One call to etcd's Auth service. A password is the one in the user's Secret.
struct ChangeAccounts {
  enum class Verb {
    kAddUser,
    kSetPassword,
    kDeleteUser,
    kGrantRole,
    kRevokeRole,
    kAddRole,
    kDeleteRole,
    kGrantKeys,
    kRevokeKeys,
    kEnableAuth,
    kDisableAuth,
  };

  Verb verb = Verb::kAddUser;
  std::string user;
  std::string role;
  KeySpan keys;
  Rights rights = Rights::kRead;
  std::string leader;
};

// All keys that start with `prefix`, which is UTF-8 and may be empty.
KeySpan PrefixSpan(const std::string& prefix);

std::string Phrase(const ChangeAccounts& step);

}  // namespace quorate::model

// The roles that have a built-in meaning.
#pragma once

namespace quorate::etcd {

// The role that has every permission, and the user that must have this role while auth is on.
inline constexpr char kRoot[] = "root";

// The role of a proxy's own user, whose watches serve other users.
inline constexpr char kProxyRole[] = "quorate:proxy";

}  // namespace quorate::etcd

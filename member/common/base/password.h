// Passwords are stored as bcrypt hashes, in the form that etcd writes. Both calls take tens of
// milliseconds, so keep them off the event loop.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "member/common/base/status.h"

namespace quorate {

using Salt = std::array<uint64_t, 2>;

// Refuses a password that bcrypt would truncate: one over 72 bytes, or with a zero byte.
absl::StatusOr<std::string> HashPassword(const std::string& password, int cost, const Salt& salt);

bool PasswordMatches(const std::string& password, const std::string& hash);

}  // namespace quorate

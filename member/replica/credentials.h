// Tokens and passwords, and the hashes that the log stores instead of them.
#pragma once

#include <string>
#include <string_view>

#include "member/common/api/command.pb.h"
#include "member/common/base/ids.h"
#include "member/common/base/password.h"
#include "member/common/base/random.h"

namespace quorate::replica {

// A token is a random secret, a dot, and the index of the entry that issued it. The index tells a
// member that does not know the token whether it is behind or the token is invalid.
std::string NewTokenSecret(Random& random);
std::string TokenText(std::string_view secret, LogIndex index);

// The caller who presents `token`. The token's validity is checked with each request.
api::Caller CallerWithToken(std::string_view token);

// Whether `command` has a password that must be hashed before it may enter the log.
bool HasPassword(const api::Command& command);
// Leaves only a hash of the password in `command`. It is slow, and any thread may call it.
absl::Status ReplacePasswordWithHash(api::Command& command, int cost, const Salt& salt);

}  // namespace quorate::replica

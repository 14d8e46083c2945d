#pragma once

#include <string>

#include "member/common/base/status.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::requests {

// Catches up, checks the password beside the loop, and returns a new token. Each costs a password
// hash, so the caller lets only a few run at once.
void LogIn(replica::Replica& replica, std::string user, std::string password,
           Reply<std::string> reply);

}  // namespace quorate::requests

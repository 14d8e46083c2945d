#pragma once

#include <string>

#include "member/common/base/status.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::requests {

// Catches up with the leader, checks the password on a worker queue, and returns a new token. Each
// call costs a password hash, so the caller must let only a few run at once.
void LogIn(replica::Replica& replica, std::string user, std::string password,
           Reply<std::string> reply);

}  // namespace quorate::requests

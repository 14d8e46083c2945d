#pragma once

#include <string>

#include "member/base/clock.h"
#include "member/base/status.h"

namespace quorate::replica {

class Replica;

// How long a login waits in a queue. In a storm of them, hashing for clients that have given up
// would let none in.
inline constexpr Duration kLoginPatience = std::chrono::seconds(3);

// Catches up, checks the password beside the loop, and returns a new token.
void LogIn(Replica& replica, std::string user, std::string password, Reply<std::string> reply);

}  // namespace quorate::replica

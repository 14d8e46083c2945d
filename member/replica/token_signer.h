#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::replica {

// Signs and verifies tokens such as JWTs, which replace replicated tokens. Use it on the event
// loop.
class TokenSigner {
 public:
  struct Claims {
    std::string user;
    uint64_t auth_revision = 0;
  };

  virtual ~TokenSigner() = default;
  virtual absl::StatusOr<std::string> Sign(const Claims& claims, WallTime now) = 0;
  // Nothing if the token is malformed, forged or expired.
  virtual std::optional<Claims> Verify(std::string_view token, WallTime now) = 0;
};

}  // namespace quorate::replica

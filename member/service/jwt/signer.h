// JSON Web Tokens with etcd's claims: username, revision and exp.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "member/replica/token_signer.h"
#include "member/service/jwt/key.h"

namespace quorate::service {

struct JwtOptions {
  std::string method;
  std::string private_key_file;
  std::string public_key_file;
  Duration ttl = std::chrono::minutes(5);
};

// The key determines the signing method; a token's `alg` cannot change it. A token's signature is
// verified on first use. While the token is in the cache, only its expiry and start time are
// checked.
class JwtSigner final : public replica::TokenSigner {
 public:
  // The cache holds at least this many recently used tokens, and at most twice as many.
  static constexpr size_t kCachedTokens = 10000;

  JwtSigner(JwtKey key, Duration ttl) : key_(std::move(key)), ttl_(ttl) {}

  absl::StatusOr<std::string> Sign(const Claims& claims, WallTime now) override;
  std::optional<Claims> Verify(std::string_view token, WallTime now) override;

  uint64_t signature_checks() const { return signature_checks_; }

 private:
  struct Content {
    Claims claims;
    // In seconds since 1970.
    double not_before;
    double expiry;
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Cache = std::unordered_map<std::string, Content, Hash, std::equal_to<>>;

  // Null unless the token's signature is valid and it has the required claims.
  const Content* FindOrVerify(std::string_view token);
  std::optional<Content> Open(std::string_view token);

  const JwtKey key_;
  const Duration ttl_;
  Cache recent_;
  Cache older_;
  uint64_t signature_checks_ = 0;
};

}  // namespace quorate::service

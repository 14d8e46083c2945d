// Who callers are, and what the cluster's refusals of them mean.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>

#include "member/common/base/errors.h"
#include "member/proxy/upstream.h"

namespace quorate::proxy {

// Goes in place of a missing token where the proxy shows a certificate. A member judges a call by
// its token if it has one, so the name in that certificate is never lent to a caller.
inline constexpr char kAnonymousToken[] = "none";

// By its text, because some of etcd's services give the same error another code and prefix.
bool IsError(const absl::Status& status, const errors::Error& error);

// Whether a client with a password answers it by logging in.
bool NeedsLogin(const absl::Status& status);
// Whether it turns the caller away, as opposed to saying that the cluster is in trouble.
bool IsAuthError(const absl::Status& status);

// The cluster's `status` as `caller` should hear it. One who has only a certificate is told why
// that does not count.
absl::Status ExplainAuthError(const Caller& caller, absl::Status status);

// The error in a watch response's `cancel_reason`.
absl::Status ParseCancelReason(const std::string& reason);

struct Login {
  // Empty if the proxy does not know whose a token is.
  std::string user;
  // Of the password that gave the token. Empty if the cluster does not tell.
  std::string password_version;
};

// Whose tokens the latest logins gave. It keeps only their hashes.
class LoginCache {
 public:
  void Add(std::string_view token, Login login);
  Login Find(std::string_view token) const;

 private:
  // When `newer_` is full, it takes the place of `older_`.
  absl::flat_hash_map<std::string, Login> newer_;
  absl::flat_hash_map<std::string, Login> older_;
};

}  // namespace quorate::proxy

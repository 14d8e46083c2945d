// Callers' identities, and the cluster's auth errors.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>

#include "member/common/base/errors.h"
#include "member/proxy/upstream.h"

namespace quorate::proxy {

// Sent instead of a missing token when the proxy has a client certificate. A member identifies a
// call by its token if there is one, so a caller never gets the permissions of the name in that
// certificate.
inline constexpr char kAnonymousToken[] = "none";

// Compares the text, because some of etcd's services give the same error another code and prefix.
bool IsError(const absl::Status& status, const errors::Error& error);

// Whether a client with a password reacts to this error by logging in.
bool NeedsLogin(const absl::Status& status);
// Whether the error rejects the caller, as opposed to reporting a problem in the cluster.
bool IsAuthError(const absl::Status& status);

// The cluster's `status` as `caller` should get it. A caller with only a certificate is told why
// the certificate is not enough.
absl::Status ExplainAuthError(const Caller& caller, absl::Status status);

// The error in a watch response's `cancel_reason`.
absl::Status ParseCancelReason(const std::string& reason);

struct Login {
  // Empty if the proxy does not know whose a token is.
  std::string user;
  // The version of the password that the token was issued for. Empty if the cluster does not report
  // it.
  std::string password_version;
};

// The users of the tokens from recent logins. It keeps only the tokens' hashes.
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

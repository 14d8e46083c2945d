// OAuth tokens for a workload's identity, at Google and at Microsoft.
#pragma once

#include "member/backup/bucket/credentials.h"

namespace quorate::bucket {

using IssuedToken = Issued<std::string>;

// Reads an issuer's JSON, with a token or with an error. No I/O.
absl::StatusOr<IssuedToken> ParseToken(const HttpResponse& response, WallTime now);

// From the metadata server, or from GCE_METADATA_HOST.
absl::StatusOr<IssuedToken> GoogleToken(HttpClient& http, HttpRequest request);
// In exchange for the token in AZURE_FEDERATED_TOKEN_FILE.
absl::StatusOr<IssuedToken> AzureToken(HttpClient& http, HttpRequest request);

// Refuses a request without TLS, since anyone who sees a token can use it.
absl::Status AddToken(Renewed<std::string>& token, const Renewed<std::string>::Fetch& fetch,
                      HttpRequest& request);

}  // namespace quorate::bucket

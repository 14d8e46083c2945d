// Finds the credentials for S3. The first of these that is set counts:
//
//   1. Options::credentials_folder
//   2. the location's keys
//   3. AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN
//   4. AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN, for STS
//   5. AWS_CONTAINER_CREDENTIALS_RELATIVE_URI or AWS_CONTAINER_CREDENTIALS_FULL_URI
#pragma once

#include "member/backup/bucket/credentials.h"

namespace quorate::bucket {

struct AccessKeys {
  std::string id;
  std::string secret;
  std::string session_token;
};

using IssuedKeys = Issued<AccessKeys>;

// Thread-safe.
class AwsCredentials {
 public:
  AwsCredentials(const Options& options, std::string region, HttpClient& http)
      : options_(options), region_(std::move(region)), http_(http) {}

  // `model` gives the timeouts and the CAs for the request that fetches keys, if one is needed.
  absl::StatusOr<AccessKeys> Keys(const HttpRequest& model);

  // Drops the cached keys from STS or the container agent. Returns whether there were any.
  bool DropCachedKeys() { return issued_.Drop(); }

 private:
  absl::StatusOr<IssuedKeys> Fetch(HttpRequest request);

  const Options& options_;
  const std::string region_;
  HttpClient& http_;
  Renewed<AccessKeys> issued_;
};

}  // namespace quorate::bucket

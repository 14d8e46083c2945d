// Authorizes requests to S3, and to Google Cloud Storage, whose XML API has the same requests.
#pragma once

#include <atomic>

#include "member/backup/bucket/aws_credentials.h"
#include "member/backup/bucket/client.h"
#include "member/backup/bucket/tokens.h"

namespace quorate::bucket {

class S3Client final : public Client {
 public:
  using Client::Client;

 private:
  absl::Status Authorize(const Request& request, HttpRequest& http) override;
  bool Adapt(const absl::Status& refusal) override;

  AwsCredentials credentials_{options(), endpoint().region, http_client()};
  // Buckets with Object Lock require Content-MD5. It costs twice as much as SHA-256, so it is sent
  // only after a bucket has asked for it.
  std::atomic<bool> always_md5_ = false;
};

// Signs with an HMAC key, or else sends a token of the workload's identity.
class GcsClient final : public Client {
 public:
  using Client::Client;

 private:
  absl::Status Authorize(const Request& request, HttpRequest& http) override;
  bool Adapt(const absl::Status& refusal) override;

  Renewed<std::string> token_;
};

}  // namespace quorate::bucket

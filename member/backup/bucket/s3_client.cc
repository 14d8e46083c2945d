#include "member/backup/bucket/s3_client.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include "member/common/base/hash.h"

namespace quorate::bucket {
namespace {

void Sign(const AccessKeys& keys, const std::string& region, HttpRequest& http) {
  http.region = region;
  http.access_key_id = keys.id;
  http.secret_access_key = keys.secret;
  http.headers.push_back("x-amz-content-sha256: " + absl::BytesToHexString(Sha256(http.body)));
  if (!keys.session_token.empty()) {
    http.headers.push_back("x-amz-security-token: " + keys.session_token);
  }
}

}  // namespace

absl::Status S3Client::Authorize(const Request& request, HttpRequest& http) {
  QUORATE_ASSIGN_OR_RETURN(const AccessKeys keys, credentials_.Keys(http));
  Sign(keys, endpoint().region, http);
  if (request.method == "PUT" && always_md5_) http.headers.push_back(Md5Header(request.body));
  return absl::OkStatus();
}

bool S3Client::Adapt(const absl::Status& refusal) {
  if (absl::IsUnauthenticated(refusal)) return credentials_.DropCachedKeys();
  if (!absl::StrContains(absl::AsciiStrToLower(refusal.message()), "content-md5")) return false;
  always_md5_ = true;
  return true;
}

absl::Status GcsClient::Authorize(const Request& request, HttpRequest& http) {
  const admin::v1::Location& given = options().location;
  QUORATE_ASSIGN_OR_RETURN(const std::string id,
                           FindCredential(options(), "GCS_ACCESS_KEY_ID", given.access_key_id()));
  QUORATE_ASSIGN_OR_RETURN(
      const std::string secret,
      FindCredential(options(), "GCS_SECRET_ACCESS_KEY", given.secret_access_key()));
  if (id.empty() != secret.empty()) {
    return absl::FailedPreconditionError(
        "an HMAC key needs both GCS_ACCESS_KEY_ID and GCS_SECRET_ACCESS_KEY");
  }
  if (request.method == "PUT") http.headers.push_back(Md5Header(request.body));
  if (id.empty())
    return AddToken(token_, std::bind_front(GoogleToken, std::ref(http_client())), http);
  Sign({id, secret}, endpoint().region, http);
  return absl::OkStatus();
}

bool GcsClient::Adapt(const absl::Status& refusal) {
  return absl::IsUnauthenticated(refusal) && token_.Drop();
}

}  // namespace quorate::bucket

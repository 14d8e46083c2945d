#include "member/backup/bucket/tokens.h"

#include <absl/strings/strip.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include "member/common/base/quote.h"
#include "member/common/base/utf8.h"

namespace quorate::bucket {
namespace {

constexpr size_t kMaxCauseBytes = 300;
constexpr double kLongestLifeSeconds = 24 * 3600;

std::string GetEnvOr(const char* name, const char* usual) {
  const std::string value = GetEnv(name);
  return value.empty() ? usual : value;
}

absl::StatusOr<IssuedToken> Ask(HttpClient& http, const HttpRequest& request) {
  const WallTime asked_at = WallTime::clock::now();
  const absl::StatusOr<HttpResponse> response = http.Send(request);
  return WithIssuer<IssuedToken>(
      request.url, response.ok() ? ParseToken(*response, asked_at) : response.status());
}

}  // namespace

absl::StatusOr<IssuedToken> ParseToken(const HttpResponse& response, WallTime now) {
  google::protobuf::Struct json;
  if (!google::protobuf::util::JsonStringToMessage(response.body, &json).ok()) json.Clear();
  auto& fields = *json.mutable_fields();
  if (!response.succeeded()) {
    const std::string& described = fields["error_description"].string_value();
    const std::string message = fmt::format(
        "the response is HTTP {} {}; check the workload identity of the pod's service account",
        response.code,
        Quoted(CutUtf8(described.empty() ? response.body : described, kMaxCauseBytes)));
    return response.code >= 500 || response.code == 429 ? absl::UnavailableError(message)
                                                        : absl::PermissionDeniedError(message);
  }
  const std::string token = fields["access_token"].string_value();
  const double seconds = std::min(fields["expires_in"].number_value(), kLongestLifeSeconds);
  if (token.empty() || !FitsInHeader(token) || !(seconds >= 1)) {
    return absl::FailedPreconditionError("the response has no token; check the issuer's address");
  }
  return IssuedToken{token, now + std::chrono::seconds(static_cast<int64_t>(seconds))};
}

absl::StatusOr<IssuedToken> GoogleToken(HttpClient& http, HttpRequest request) {
  request.url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                            GetEnvOr("GCE_METADATA_HOST", "metadata.google.internal"));
  request.headers = {"Metadata-Flavor: Google"};
  request.direct = true;
  absl::StatusOr<IssuedToken> token = Ask(http, request);
  if (!absl::IsUnavailable(token.status())) return token;
  return absl::UnavailableError(
      fmt::format("{}; outside Google Cloud, give GCS_ACCESS_KEY_ID and GCS_SECRET_ACCESS_KEY",
                  Message(token.status())));
}

absl::StatusOr<IssuedToken> AzureToken(HttpClient& http, HttpRequest request) {
  // Kubernetes replaces the token in the file before it expires.
  QUORATE_ASSIGN_OR_RETURN(const std::string assertion,
                           ReadTrimmed(GetEnv("AZURE_FEDERATED_TOKEN_FILE")));
  const std::string form = QueryString(
      {{"client_assertion", assertion},
       {"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
       {"client_id", GetEnv("AZURE_CLIENT_ID")},
       {"grant_type", "client_credentials"},
       {"scope", "https://storage.azure.com/.default"}});
  const std::string authority =
      GetEnvOr("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.com");
  request.method = "POST";
  request.url = fmt::format("{}/{}/oauth2/v2.0/token", StdView(absl::StripSuffix(authority, "/")),
                            UrlEncoded(GetEnv("AZURE_TENANT_ID")));
  request.headers = {"Content-Type: application/x-www-form-urlencoded"};
  request.body = form;
  request.ca_pem.clear();
  return Ask(http, request);
}

absl::Status AddToken(Renewed<std::string>& token, const Renewed<std::string>::Fetch& fetch,
                      HttpRequest& request) {
  if (!request.url.starts_with("https:")) {
    return absl::FailedPreconditionError(
        "a workload identity's token is sent only over TLS; use an https endpoint, or give a key");
  }
  QUORATE_ASSIGN_OR_RETURN(const std::string text, token.Get(fetch, request));
  request.headers.push_back("Authorization: Bearer " + text);
  return absl::OkStatus();
}

}  // namespace quorate::bucket

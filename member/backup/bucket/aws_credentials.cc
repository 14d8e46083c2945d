#include "member/backup/bucket/aws_credentials.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "member/backup/bucket/endpoint.h"
#include "member/backup/bucket/responses.h"

namespace quorate::bucket {
namespace {

// Where ECS serves a task's credentials.
constexpr std::string_view kContainerAgent = "http://169.254.170.2";

absl::StatusOr<AccessKeys> Checked(const AccessKeys& given, std::string_view source) {
  AccessKeys keys{Trimmed(given.id), Trimmed(given.secret), Trimmed(given.session_token)};
  if (keys.id.empty() || keys.secret.empty()) {
    return absl::FailedPreconditionError(fmt::format(
        "the credentials in {} need both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", source));
  }
  if (!FitsInHeader(keys.id + keys.session_token) ||
      std::ranges::any_of(keys.secret, absl::ascii_iscntrl)) {
    return absl::FailedPreconditionError(fmt::format(
        "the credentials in {} are not plain text; save each as one line of UTF-8", source));
  }
  return keys;
}

absl::StatusOr<AccessKeys> ReadFolder(const std::string& folder) {
  AccessKeys keys;
  QUORATE_ASSIGN_OR_RETURN(keys.id, ReadTrimmed(folder + "/AWS_ACCESS_KEY_ID"));
  QUORATE_ASSIGN_OR_RETURN(keys.secret, ReadTrimmed(folder + "/AWS_SECRET_ACCESS_KEY"));
  keys.session_token = ReadTrimmed(folder + "/AWS_SESSION_TOKEN").value_or("");
  return Checked(keys, folder);
}

absl::StatusOr<IssuedKeys> CheckedWithExpiry(const AccessKeys& keys,
                                             const std::string& expiration) {
  absl::Time expiry;
  if (!absl::ParseTime(absl::RFC3339_full, expiration, &expiry, nullptr)) {
    return UnexpectedResponse("Expiration");
  }
  QUORATE_ASSIGN_OR_RETURN(AccessKeys checked, Checked(keys, "the response"));
  return IssuedKeys{std::move(checked), absl::ToChronoTime(expiry)};
}

absl::StatusOr<std::string> FetchBody(HttpClient& http, const HttpRequest& request) {
  QUORATE_ASSIGN_OR_RETURN(HttpResponse response, http.Send(request));
  QUORATE_RETURN_IF_ERROR(ErrorInResponse(response));
  return std::move(response.body);
}

absl::StatusOr<IssuedKeys> AssumeRole(HttpClient& http, HttpRequest request) {
  // Kubernetes replaces the token in the file before it expires.
  QUORATE_ASSIGN_OR_RETURN(const std::string token,
                           ReadTrimmed(GetEnv("AWS_WEB_IDENTITY_TOKEN_FILE")));
  const std::string session = GetEnv("AWS_ROLE_SESSION_NAME");
  const std::string form = QueryString({{"Action", "AssumeRoleWithWebIdentity"},
                                        {"RoleArn", GetEnv("AWS_ROLE_ARN")},
                                        {"RoleSessionName", session.empty() ? "quorate" : session},
                                        {"Version", "2011-06-15"},
                                        {"WebIdentityToken", token}});
  request.method = "POST";
  request.headers = {"Content-Type: application/x-www-form-urlencoded"};
  request.body = form;
  QUORATE_ASSIGN_OR_RETURN(const std::string xml, FetchBody(http, request));
  const auto field = [&xml](const std::string& name) {
    const std::string path =
        "AssumeRoleWithWebIdentityResponse/AssumeRoleWithWebIdentityResult/Credentials/" + name;
    return XmlTextAt(xml, path.c_str()).value_or("");
  };
  return CheckedWithExpiry({field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken")},
                           field("Expiration"));
}

absl::StatusOr<IssuedKeys> FetchContainerCredentials(HttpClient& http, HttpRequest request) {
  std::string token = GetEnv("AWS_CONTAINER_AUTHORIZATION_TOKEN");
  if (const std::string file = GetEnv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); !file.empty()) {
    QUORATE_ASSIGN_OR_RETURN(token, ReadTrimmed(file));
  }
  if (!FitsInHeader(token)) {
    return absl::FailedPreconditionError("the authorization token must be one line of text");
  }
  if (!token.empty()) request.headers = {"Authorization: " + token};
  request.direct = true;
  QUORATE_ASSIGN_OR_RETURN(const std::string json, FetchBody(http, request));
  google::protobuf::Struct response;
  if (!google::protobuf::util::JsonStringToMessage(json, &response).ok()) {
    return UnexpectedResponse("JSON");
  }
  const auto field = [&response](const std::string& name) {
    return (*response.mutable_fields())[name].string_value();
  };
  return CheckedWithExpiry({field("AccessKeyId"), field("SecretAccessKey"), field("Token")},
                           field("Expiration"));
}

}  // namespace

absl::StatusOr<AccessKeys> AwsCredentials::Keys(const HttpRequest& model) {
  if (!options_.credentials_folder.empty()) return ReadFolder(options_.credentials_folder);
  const admin::v1::Location& location = options_.location;
  const AccessKeys given{location.access_key_id(), location.secret_access_key(),
                         location.session_token()};
  if (!given.id.empty() || !given.secret.empty()) return Checked(given, "the request");
  const AccessKeys set{GetEnv("AWS_ACCESS_KEY_ID"), GetEnv("AWS_SECRET_ACCESS_KEY"),
                       GetEnv("AWS_SESSION_TOKEN")};
  if (!set.id.empty() || !set.secret.empty()) return Checked(set, "the environment");
  return issued_.Get(std::bind_front(&AwsCredentials::Fetch, this), model);
}

absl::StatusOr<IssuedKeys> AwsCredentials::Fetch(HttpRequest request) {
  if (!GetEnv("AWS_WEB_IDENTITY_TOKEN_FILE").empty()) {
    request.url = GetEnv("AWS_ENDPOINT_URL_STS");
    if (request.url.empty()) {
      // The bucket's region may be a name that AWS does not know.
      const std::string region = GetEnv("AWS_REGION");
      request.url = "https://" + AwsHost("sts", region.empty() ? region_ : region);
      request.ca_pem.clear();
    }
    return WithIssuer(request.url, AssumeRole(http_, request));
  }
  const std::string path = GetEnv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  request.url = path.empty() ? GetEnv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                             : std::string(kContainerAgent) + path;
  if (!request.url.empty())
    return WithIssuer(request.url, FetchContainerCredentials(http_, request));
  return absl::FailedPreconditionError(
      "there are no credentials; give AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the "
      "variables of a web identity or of container credentials");
}

}  // namespace quorate::bucket

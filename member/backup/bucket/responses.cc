#include "member/backup/bucket/responses.h"

#include <algorithm>
#include <sstream>

#include "member/common/base/quote.h"
#include "member/common/base/utf8.h"

namespace quorate::bucket {
namespace {

using Code = absl::StatusCode;

constexpr size_t kMaxDetailBytes = 300;

struct KnownError {
  std::string_view error;
  Code code;
  std::string_view remedy;
};

constexpr std::string_view kCheckService = "check the object storage service";
constexpr std::string_view kCheckKeys = "check the credentials";
constexpr std::string_view kRenewKeys = "renew the credentials";
constexpr std::string_view kCheckRegion = "check the region and the endpoint";
constexpr std::string_view kCheckPolicy = "check the credentials, and what their policy allows";

constexpr KnownError kKnownErrors[] = {
    {"NoSuchKey", Code::kNotFound, "check the location"},
    {"NoSuchBucket", Code::kFailedPrecondition, "create the bucket, or correct its name"},
    {"AccessDenied", Code::kPermissionDenied, kCheckPolicy},
    {"InvalidAccessKeyId", Code::kUnauthenticated, kCheckKeys},
    {"SignatureDoesNotMatch", Code::kUnauthenticated, kCheckKeys},
    {"InvalidToken", Code::kUnauthenticated, kCheckKeys},
    {"ExpiredToken", Code::kUnauthenticated, kRenewKeys},
    {"TokenRefreshRequired", Code::kUnauthenticated, kRenewKeys},
    {"RequestTimeTooSkewed", Code::kFailedPrecondition, "set this machine's clock"},
    {"AuthorizationHeaderMalformed", Code::kFailedPrecondition, kCheckRegion},
    {"PermanentRedirect", Code::kFailedPrecondition, kCheckRegion},
    {"InvalidObjectState", Code::kFailedPrecondition, "restore the object from cold storage"},
    {"NotImplemented", Code::kUnimplemented, "use object storage that supports this S3 request"},
    {"InternalError", Code::kUnavailable, kCheckService},
    {"ServiceUnavailable", Code::kUnavailable, kCheckService},
    {"SlowDown", Code::kUnavailable, kCheckService},
    {"RequestTimeout", Code::kUnavailable, kCheckService},
    {"OperationAborted", Code::kUnavailable, kCheckService},
    // Returned when a completion is retried because its response was lost.
    {"NoSuchUpload", Code::kUnavailable, "send the object again"},
    // Google Cloud Storage's.
    {"AuthenticationRequired", Code::kUnauthenticated, kCheckKeys},
    {"InvalidSecurity", Code::kUnauthenticated, kCheckKeys},
    // Azure's.
    {"BlobNotFound", Code::kNotFound, "check the location"},
    {"ContainerNotFound", Code::kFailedPrecondition, "create the container, or correct its name"},
    {"AuthenticationFailed", Code::kUnauthenticated,
     "check the credentials and this machine's clock"},
    {"InvalidAuthenticationInfo", Code::kUnauthenticated, kCheckKeys},
    {"BlobArchived", Code::kFailedPrecondition, "rehydrate the blob from the archive tier"},
    // Another upload of the same blob has ended, and Azure has dropped this one's blocks.
    {"InvalidBlockList", Code::kUnavailable, "send the object again"},
    // These two come from STS.
    {"Throttling", Code::kUnavailable, "try again later"},
    {"IDPCommunicationError", Code::kUnavailable, "check the identity provider"},
};

KnownError Classify(long http, std::string_view error) {
  const auto* known = std::ranges::find(kKnownErrors, error, &KnownError::error);
  if (known != std::end(kKnownErrors)) return *known;
  if (http == 412 || http == 416)
    return {error, Code::kAborted, "the object changed meanwhile, so try again"};
  if (http == 501) return Classify(http, "NotImplemented");
  if (http >= 500 || http == 408 || http == 429) return {error, Code::kUnavailable, kCheckService};
  if (http == 401 || http == 403) return {error, Code::kPermissionDenied, kCheckPolicy};
  return {error, Code::kFailedPrecondition, kCheckRegion};
}

}  // namespace

pugi::xml_document ParseXml(std::string_view xml) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size())) document.reset();
  return document;
}

std::string XmlText(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

absl::Status ErrorInElement(long http, const pugi::xml_node& error) {
  const KnownError known = Classify(http, error.child_value("Code"));
  const std::string detail = fmt::format("{}: {}", known.error, error.child_value("Message"));
  return {known.code,
          fmt::format("the response is HTTP {}{}; {}", http,
                      error ? " " + Quoted(CutUtf8(detail, kMaxDetailBytes)) : "", known.remedy)};
}

absl::Status ErrorInResponse(const HttpResponse& response) {
  const pugi::xml_document document = ParseXml(response.body);
  pugi::xml_node error = document.child("Error");
  if (!error) error = document.child("ErrorResponse").child("Error");
  if (!error && response.succeeded()) return absl::OkStatus();
  return ErrorInElement(response.code, error);
}

absl::Status UnexpectedResponse(std::string_view lacking) {
  return absl::FailedPreconditionError(fmt::format(
      "the response has no {}; check that the endpoint is the storage API, not a web page",
      lacking));
}

absl::StatusOr<std::string> XmlTextAt(std::string_view xml, const char* path) {
  std::string text = ParseXml(xml).first_element_by_path(path).child_value();
  if (text.empty()) return UnexpectedResponse(path);
  return text;
}

}  // namespace quorate::bucket

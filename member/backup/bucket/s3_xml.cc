#include "member/backup/bucket/s3_xml.h"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "member/common/base/quote.h"
#include "member/common/base/utf8.h"

namespace quorate::bucket {
namespace {

using Code = absl::StatusCode;

constexpr const char* kNamespace = "http://s3.amazonaws.com/doc/2006-03-01/";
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

absl::Status ToStatus(long http, const pugi::xml_node& error) {
  const KnownError known = Classify(http, error.child_value("Code"));
  const std::string detail = fmt::format("{}: {}", known.error, error.child_value("Message"));
  return {known.code,
          fmt::format("the response is HTTP {}{}; {}", http,
                      error ? " " + Quoted(CutUtf8(detail, kMaxDetailBytes)) : "", known.remedy)};
}

// A truncated or malformed document counts as empty.
pugi::xml_document ParseXml(std::string_view xml) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size())) document.reset();
  return document;
}

pugi::xml_node AddRoot(pugi::xml_document& document, const char* name) {
  pugi::xml_node root = document.append_child(name);
  root.append_attribute("xmlns") = kNamespace;
  return root;
}

std::string XmlText(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

}  // namespace

absl::Status ErrorInResponse(const HttpResponse& response) {
  const pugi::xml_document document = ParseXml(response.body);
  pugi::xml_node error = document.child("Error");
  if (!error) error = document.child("ErrorResponse").child("Error");
  if (!error && response.succeeded()) return absl::OkStatus();
  return ToStatus(response.code, error);
}

absl::Status UnexpectedResponse(std::string_view lacking) {
  return absl::FailedPreconditionError(fmt::format(
      "the response has no {}; check that the endpoint is the S3 API, not a web page", lacking));
}

absl::StatusOr<std::string> XmlTextAt(std::string_view xml, const char* path) {
  std::string text = ParseXml(xml).first_element_by_path(path).child_value();
  if (text.empty()) return UnexpectedResponse(path);
  return text;
}

absl::StatusOr<ListPage> ParseListPage(std::string_view xml) {
  const pugi::xml_document document = ParseXml(xml);
  const pugi::xml_node result = document.child("ListBucketResult");
  if (!result) return UnexpectedResponse("ListBucketResult");
  ListPage page;
  for (const pugi::xml_node object : result.children("Contents")) {
    absl::Time stored = absl::UnixEpoch();
    absl::ParseTime(absl::RFC3339_full, object.child_value("LastModified"), &stored, nullptr);
    page.objects.push_back({object.child_value("Key"), object.child("Size").text().as_ullong(),
                            static_cast<uint64_t>(absl::ToUnixMillis(stored))});
  }
  for (const pugi::xml_node folder : result.children("CommonPrefixes")) {
    page.folders.emplace_back(folder.child_value("Prefix"));
  }
  if (result.child("IsTruncated").text().as_bool()) {
    page.next = result.child_value("NextContinuationToken");
    if (page.next.empty()) return UnexpectedResponse("NextContinuationToken");
  }
  return page;
}

std::string DeleteRequestXml(const std::string& prefix, std::span<const std::string> keys) {
  pugi::xml_document document;
  pugi::xml_node root = AddRoot(document, "Delete");
  for (const std::string& key : keys) {
    root.append_child("Object").append_child("Key").text() = (prefix + key).c_str();
  }
  root.append_child("Quiet").text() = true;
  return XmlText(document);
}

absl::Status ErrorInDeleteResult(std::string_view xml) {
  const pugi::xml_document document = ParseXml(xml);
  const pugi::xml_node result = document.child("DeleteResult");
  if (!result) return UnexpectedResponse("DeleteResult");
  for (const pugi::xml_node error : result.children("Error")) {
    const absl::Status status = ToStatus(200, error);
    if (absl::IsNotFound(status)) continue;
    return {status.code(),
            fmt::format("for {}, {}", Quoted(error.child_value("Key")), Message(status))};
  }
  return absl::OkStatus();
}

std::string CompleteUploadXml(const std::vector<std::string>& tags) {
  pugi::xml_document document;
  pugi::xml_node root = AddRoot(document, "CompleteMultipartUpload");
  for (size_t i = 0; i < tags.size(); ++i) {
    pugi::xml_node part = root.append_child("Part");
    part.append_child("ETag").text() = tags[i].c_str();
    part.append_child("PartNumber").text() = i + 1;
  }
  return XmlText(document);
}

}  // namespace quorate::bucket

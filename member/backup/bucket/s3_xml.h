// Parses the XML responses of S3 and STS, and builds the XML of two S3 requests. No I/O.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "member/backup/bucket/bucket.h"
#include "member/backup/bucket/http.h"

namespace quorate::bucket {

// The error in a response, with the codes that bucket.h describes, or OK. An HTTP 200 response can
// also hold an error.
absl::Status ErrorInResponse(const HttpResponse& response);

// The text at a path such as "Root/Child". Fails if there is none.
absl::StatusOr<std::string> XmlTextAt(std::string_view xml, const char* path);

// The error for a successful response that lacks a part that S3 always sends.
absl::Status UnexpectedResponse(std::string_view lacking);

struct ListPage {
  // With their full keys.
  std::vector<ListedObject> objects;
  std::vector<std::string> folders;
  // The continuation token. Empty on the last page.
  std::string next;
};

absl::StatusOr<ListPage> ParseListPage(std::string_view xml);

std::string DeleteRequestXml(const std::string& prefix, std::span<const std::string> keys);
// The first failure in the response to a DeleteObjects request, or OK.
absl::Status ErrorInDeleteResult(std::string_view xml);

// `tags` are the ETags of the parts, in order.
std::string CompleteUploadXml(const std::vector<std::string>& tags);

}  // namespace quorate::bucket

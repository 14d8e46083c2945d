// What the XML responses of S3, Google Cloud Storage, Azure and STS have in common. No I/O.
#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "member/backup/bucket/bucket.h"
#include "member/backup/bucket/http.h"

namespace quorate::bucket {

// A truncated or malformed document counts as empty.
pugi::xml_document ParseXml(std::string_view xml);
std::string XmlText(const pugi::xml_document& document);

// The text at a path such as "Root/Child". Fails if there is none.
absl::StatusOr<std::string> XmlTextAt(std::string_view xml, const char* path);

// These have the codes that bucket.h describes. An HTTP 200 response can also hold an error.
absl::Status ErrorInResponse(const HttpResponse& response);
absl::Status ErrorInElement(long http, const pugi::xml_node& error);

// The error for a successful response that lacks a part that the service always sends.
absl::Status UnexpectedResponse(std::string_view lacking);

struct ListPage {
  // With their full keys.
  std::vector<ListedObject> objects;
  std::vector<std::string> folders;
  // The continuation token. Empty on the last page.
  std::string next;
};

}  // namespace quorate::bucket

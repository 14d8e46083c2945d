// What S3 and STS say in XML, and the two documents that S3 is sent. No I/O.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "member/backup/bucket/bucket.h"
#include "member/backup/bucket/http.h"

namespace quorate::bucket {

// The error in an answer, with the codes that bucket.h promises; or OK. A 200 can hold one too.
absl::Status RefusalIn(const HttpResponse& response);

// The text at a path such as "Root/Child". It fails if there is none.
absl::StatusOr<std::string> TextAt(std::string_view xml, const char* path);

// For an answer that reports success, and lacks what S3 would have sent.
absl::Status NotTheProtocol(std::string_view lacking);

struct Page {
  // With their full keys.
  std::vector<Listed> objects;
  std::vector<std::string> folders;
  // What asks for the next page. Empty on the last.
  std::string next;
};

absl::StatusOr<Page> ReadPage(std::string_view xml);

std::string DeletionOf(const std::string& prefix, std::span<const std::string> keys);
// The first key's failure, in the answer to that.
absl::Status DeletionOutcome(std::string_view xml);

// `tags` are the ETags of the parts, from the first.
std::string CompletionOf(const std::vector<std::string>& tags);

}  // namespace quorate::bucket

// Parses S3's listings, and builds the XML of two requests. No I/O.
#pragma once

#include <span>

#include "member/backup/bucket/responses.h"

namespace quorate::bucket {

absl::StatusOr<ListPage> ParseListPage(std::string_view xml);

std::string DeleteRequestXml(const std::string& prefix, std::span<const std::string> keys);
// The first failure in the response to a DeleteObjects request, or OK.
absl::Status ErrorInDeleteResult(std::string_view xml);

// `tags` are the ETags of the parts, in order.
std::string CompleteUploadXml(const std::vector<std::string>& tags);

}  // namespace quorate::bucket

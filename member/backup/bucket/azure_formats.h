// The listings, block lists and signatures of Azure Blob Storage. No I/O.
#pragma once

#include "member/backup/bucket/responses.h"

namespace quorate::bucket {

absl::StatusOr<ListPage> ParseBlobPage(std::string_view xml);
std::string BlockListXml(const std::vector<std::string>& ids);

// The Authorization header for a request with the decoded `key`. `query` is that of its URL.
std::string SharedKeyHeader(const HttpRequest& request,
                            const std::map<std::string, std::string>& query,
                            std::string_view account, std::string_view key);

}  // namespace quorate::bucket

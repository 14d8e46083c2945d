// AWS Signature Version 4. libcurl can sign too, but Debian 13's takes an encoded plus sign in a
// query for a space, and S3's continuation tokens have those. No I/O.
#pragma once

#include "member/backup/bucket/http.h"

namespace quorate::bucket {

// The headers to add to a request that has a key. Its URL must be encoded with UrlEncoded and
// QueryString, and it must have the header x-amz-content-sha256.
std::vector<std::string> S3SignatureHeaders(const HttpRequest& request, WallTime now);

}  // namespace quorate::bucket

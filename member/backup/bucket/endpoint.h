// Validates a bucket's location, and builds its URLs. No I/O.
#pragma once

#include <string>
#include <string_view>

#include "member/common/api/backup.pb.h"
#include "member/common/base/status.h"

namespace quorate::bucket {

// The host of one of AWS's services, such as "s3".
std::string AwsHost(std::string_view service, std::string_view region);

struct Endpoint {
  // Uses `default_region` if the location has no region, and us-east-1 if both are empty.
  static absl::StatusOr<Endpoint> Of(const admin::v1::Location& location,
                                     const std::string& default_region);

  // `key` is relative to the prefix.
  std::string UrlOf(std::string_view key) const;

  std::string base_url;
  std::string region;
  std::string bucket;
  // Empty, or with a slash at its end and none at its start.
  std::string prefix;
  // For requests about the whole bucket.
  std::string bucket_url;
};

}  // namespace quorate::bucket

#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "member/backup/bucket/bucket.h"
#include "member/common/api/backup.pb.h"
#include "member/common/base/clock.h"

namespace quorate::bucket {

struct Options {
  admin::v1::Location location;
  // If set, these replace the location's CAs and credentials. They are read again for each request,
  // so that they can be rotated. The folder has a file in place of each variable, such as
  // AWS_ACCESS_KEY_ID.
  std::string ca_file;
  std::string credentials_folder;
  // Refuses every upload and deletion.
  bool read_only = false;
  // How long a request is retried. A request that makes no progress for this long also fails.
  Duration timeout = std::chrono::seconds(15);
  // Cancels running calls within a second, and fails all later calls.
  std::stop_token stop;
};

// Sends no request. Fails with InvalidArgument if the location is invalid.
absl::StatusOr<std::unique_ptr<Bucket>> Open(Options options);

// Sets the kind, the bucket and the prefix from a URL such as s3://BUCKET/PREFIX.
absl::Status SetUrl(std::string_view url, admin::v1::Location& location);
std::string UrlOf(const admin::v1::Location& location);
// Such as "s3://".
std::string_view SchemeOf(const admin::v1::Location& location);

bool IsSamePlace(const admin::v1::Location& one, const admin::v1::Location& other);

}  // namespace quorate::bucket

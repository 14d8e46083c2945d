#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "member/backup/bucket/bucket.h"
#include "member/common/api/backup.pb.h"
#include "member/common/base/clock.h"

namespace quorate::bucket {

struct S3Options {
  admin::v1::Location location;
  // If set, these stand in for the location's authority and credentials. They are read again for
  // each request, so that they can be replaced. The folder has a file for each of
  // AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if there is one, AWS_SESSION_TOKEN.
  std::string authority_file;
  std::string credentials_folder;
  // For how long one request is tried again. A request that makes no progress for this long fails.
  Duration patience = std::chrono::seconds(15);
  // Ends the calls under way within a second, and fails all later ones.
  std::stop_token stop;
};

// Sends nothing. Fails with InvalidArgument if the location cannot be right.
absl::StatusOr<std::unique_ptr<Bucket>> OpenS3(S3Options options);

}  // namespace quorate::bucket

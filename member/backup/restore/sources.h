#pragma once

#include <stop_token>

#include "member/backup/archive/archive.h"
#include "member/backup/bucket/s3.h"
#include "member/common/api/admin.pb.h"
#include "member/common/base/disk.h"
#include "member/common/client/connection.h"
#include "member/host/host.h"

namespace quorate::restore {

// What copying needs besides the request.
struct RestoreContext {
  Disk& disk;
  const Clock& clock;
  // For calling a survivor.
  std::function<absl::StatusOr<client::Credentials>()> peer_credentials;
  archive::Progress progress;
  std::stop_token stop;
};

// Refuses a request with no source, or with two that do not go together.
absl::Status CheckSources(const admin::v1::RefoundRequest& request);

// As Admin.FindPoint. The source's location goes into `options`. It blocks.
absl::StatusOr<admin::v1::FindPointResponse> FindPoint(const admin::v1::ArchiveSource& source,
                                                       bucket::S3Options options, WallTime now);

// Fills `engine` from the request's source. `scratch` is a path that is free to use. It blocks.
absl::StatusOr<host::RestoreResult> CopySource(const admin::v1::RefoundRequest& request,
                                               const RestoreContext& means,
                                               const std::string& scratch, engine::Engine& engine);

}  // namespace quorate::restore

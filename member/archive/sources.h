#pragma once

#include <stop_token>

#include "member/api/admin.pb.h"
#include "member/archive/archive.h"
#include "member/base/disk.h"
#include "member/client/connection.h"
#include "member/objects/s3.h"
#include "member/replica/host.h"

namespace quorate::archive {

// What copying needs besides the request.
struct Means {
  Disk& disk;
  const Clock& clock;
  // For calling a survivor.
  std::function<absl::StatusOr<client::Credentials>()> peer_credentials;
  Progress progress;
  std::stop_token stop;
};

// Refuses a request with no source, or with two that do not go together.
absl::Status CheckSources(const admin::v1::RefoundRequest& request);

// As Admin.FindPoint. The source's location goes into `options`. It blocks.
absl::StatusOr<admin::v1::FindPointResponse> FindPoint(const admin::v1::ArchiveSource& source,
                                                       objects::S3Options options, WallTime now);

// Fills `engine` from the request's source. `scratch` is a path that is free to use. It blocks.
absl::StatusOr<replica::Inheritance> CopySource(const admin::v1::RefoundRequest& request,
                                                const Means& means, const std::string& scratch,
                                                engine::Engine& engine);

}  // namespace quorate::archive

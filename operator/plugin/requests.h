// Builds the request for each command that changes a cluster. No I/O. These functions refuse only
// what is plainly wrong, so that nobody is asked to confirm it. The operator does the full
// validation.
#pragma once

#include <string>

#include "member/common/base/status.h"
#include "operator/plugin/options.h"
#include "operator/plugin/text.h"

namespace quorate::plugin {

struct Request {
  kube::Kind kind;
  std::string verb;  // For the resource's name.
  Json spec;
  // What could be lost, which the user must confirm. Empty if nothing can be lost.
  std::string warning;
  // Ask the members first, and refuse the request if they have a quorum.
  bool needs_lost_quorum = false;
};

// `resource` is the QuorateCluster.
using BuildRequest = absl::StatusOr<Request> (*)(const Json& resource, const Options& options);

absl::StatusOr<Request> BackupRequest(const Json& resource, const Options& options);
absl::StatusOr<Request> RestoreRequest(const Json& resource, const Options& options);
absl::StatusOr<Request> RecoverRequest(const Json& resource, const Options& options);
absl::StatusOr<Request> ReplaceRequest(const Json& resource, const Options& options);
absl::StatusOr<Request> MoveLeaderRequest(const Json& resource, const Options& options);
absl::StatusOr<Request> RestartRequest(const Json& resource, const Options& options);
absl::StatusOr<Request> PromoteRequest(const Json& resource, const Options& options);
absl::StatusOr<Request> RotateRequest(const Json& resource, const Options& options);

absl::StatusOr<int64_t> ParseRevision(const std::string& text);

// The entry of status.members with this name, or an error that lists the members.
absl::StatusOr<Json> FindMember(const Json& resource, const std::string& name);

}  // namespace quorate::plugin

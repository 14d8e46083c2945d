// What each command that changes a cluster asks the operator for. No I/O. These refuse only what is
// plainly wrong, so that nobody is asked to confirm it; the operator has the last word.
#pragma once

#include <string>

#include "member/common/base/status.h"
#include "operator/plugin/options.h"
#include "operator/plugin/text.h"

namespace quorate::plugin {

struct Proposal {
  kube::Kind kind;
  std::string verb;  // For the resource's name.
  Json spec;
  // What could be lost, which a person must agree to. Empty if nothing can.
  std::string danger;
  // It is pointless while the members have a quorum, which only they can say.
  bool needs_lost_quorum = false;
};

// `resource` is the QuorateCluster.
using Propose = absl::StatusOr<Proposal> (*)(const Json& resource, const Options& options);

absl::StatusOr<Proposal> ProposeBackup(const Json& resource, const Options& options);
absl::StatusOr<Proposal> ProposeRestore(const Json& resource, const Options& options);
absl::StatusOr<Proposal> ProposeRecover(const Json& resource, const Options& options);
absl::StatusOr<Proposal> ProposeReplace(const Json& resource, const Options& options);
absl::StatusOr<Proposal> ProposeMoveLeader(const Json& resource, const Options& options);
absl::StatusOr<Proposal> ProposeRestart(const Json& resource, const Options& options);

// The entry of status.members with this name, or an error that lists the members.
absl::StatusOr<Json> FindMember(const Json& resource, const std::string& name);

}  // namespace quorate::plugin

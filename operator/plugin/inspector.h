#pragma once

#include <map>
#include <memory>
#include <string>

#include "member/common/client/connection.h"
#include "operator/plugin/session.h"
#include "operator/plugin/status.h"

namespace quorate::plugin {

// Asks all members in parallel, each through a tunnel to its admin port. So it needs no quorum, no
// operator and no route to the pods. It authenticates to each member with that member's own peer
// certificate, and never reads a CA's key.
//
// Tunnels stay open between inspections. A member that has failed is retried, but later inspections
// do not wait for it.
class Inspector {
 public:
  // `timeout` applies to opening a tunnel, and again to the response.
  Inspector(const Session& session, Duration timeout);
  ~Inspector();

  // Fails only if the QuorateCluster cannot be read.
  absl::StatusOr<Inspection> Inspect();

  // For other calls to a member that has responded to the last inspection. It is valid until the
  // next one.
  const client::Connection& ConnectionTo(const std::string& member) const;

 private:
  class MemberLink;

  void AskMembers(const Json& pods, Inspection& inspection);

  const Session& session_;
  const Duration timeout_;
  client::Dispatcher dispatcher_;
  std::map<std::string, std::unique_ptr<MemberLink>> links_;  // By the pod's UID.
};

// The serving member of the present cluster that has applied the most.
absl::StatusOr<std::string> NewestServing(const Session& session, const Inspection& inspection);

}  // namespace quorate::plugin

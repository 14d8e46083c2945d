#pragma once

#include <map>
#include <memory>
#include <string>

#include "member/common/client/connection.h"
#include "operator/plugin/session.h"
#include "operator/plugin/status.h"

namespace quorate::plugin {

// Asks the members themselves, all at once, each through a tunnel to its admin port. So it needs no
// quorum, no operator and no route to the pods. It shows each member that member's own peer
// certificate, and never reads an authority's key.
//
// Tunnels stay open between looks. A member that has failed is tried again without being waited
// for.
class Inspector {
 public:
  // `timeout` is for opening a tunnel, and again for the answer.
  Inspector(const Session& session, Duration timeout);
  ~Inspector();

  // Fails only if the QuorateCluster cannot be read.
  absl::StatusOr<Sight> Look();

 private:
  class Line;

  void AskMembers(const Json& pods, Sight& sight);

  const Session& session_;
  const Duration timeout_;
  client::Dispatcher dispatcher_;
  std::map<std::string, std::unique_ptr<Line>> lines_;  // By the pod's UID.
};

}  // namespace quorate::plugin

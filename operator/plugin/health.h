// A cluster's health, computed from what its members have just reported. The resource's status is
// not trusted, because it stays unchanged while the operator is down. No I/O.
#pragma once

#include <string>
#include <vector>

#include "operator/plugin/status.h"

namespace quorate::plugin {

enum class HealthLevel {
  kHealthy,
  // The cluster has a leader, but something is wrong.
  kDegraded,
  // Members respond, but none of them has a leader.
  kNoQuorum,
  // No member responds, and spec.hibernated is true.
  kHibernated,
  // No member responds.
  kUnknown,
};

struct Health {
  bool has_quorum() const {
    return level == HealthLevel::kHealthy || level == HealthLevel::kDegraded;
  }

  HealthLevel level = HealthLevel::kUnknown;
  // Why the cluster is not healthy.
  std::vector<std::string> reasons;
  // The cluster id of the members that are in service, or else the id in the status.
  std::string cluster_id;
  // The leader's response, which points into the Inspection. Null if no leader responded.
  const admin::v1::InspectResponse* leader = nullptr;
  int voters = 0;
  int healthy_voters = 0;
  // The members contradict the resource's status.
  bool status_is_stale = false;
};

Health HealthOf(const Inspection& inspection);

const char* Name(HealthLevel level);

bool Leads(const admin::v1::InspectResponse& view);

// The responses of the members with this cluster id. A fenced member of an earlier cluster id has a
// different log, so views are compared only within one id.
std::vector<const admin::v1::InspectResponse*> ViewsOf(const Inspection& inspection,
                                                       const std::string& cluster_id);

// A member's name by the configuration in `view`, or else its id.
std::string NameIn(const admin::v1::InspectResponse& view, uint64_t id);

}  // namespace quorate::plugin

// How a cluster is, by what its members have just said. The resource's status is no evidence: an
// operator that is down leaves it as it was. No I/O.
#pragma once

#include <string>
#include <vector>

#include "operator/plugin/status.h"

namespace quorate::plugin {

enum class Verdict {
  kHealthy,
  // It has a leader, and something is wrong.
  kDegraded,
  // Members answer, and none of them has a leader.
  kNoQuorum,
  // No member answers, and none is meant to.
  kHibernated,
  // No member answers.
  kUnknown,
};

struct Health {
  bool has_quorum() const { return verdict == Verdict::kHealthy || verdict == Verdict::kDegraded; }

  Verdict verdict = Verdict::kUnknown;
  // Why it is not healthy.
  std::vector<std::string> reasons;
  // That of the members which are in service, or else the one in the status.
  std::string cluster_id;
  // The answer of the member that leads, within the Sight. Null if it gave none.
  const admin::v1::InspectResponse* leader = nullptr;
  int voters = 0;
  int healthy_voters = 0;
  // The members contradict the resource's status.
  bool status_is_stale = false;
};

Health HealthOf(const Sight& sight);

const char* Name(Verdict verdict);

bool Leads(const admin::v1::InspectResponse& view);

// A fenced member of an earlier cluster id has a log of its own, so each id is judged apart.
std::vector<const admin::v1::InspectResponse*> ViewsOf(const Sight& sight,
                                                       const std::string& cluster_id);

// A member's name by the configuration in `view`, or else its id.
std::string NameIn(const admin::v1::InspectResponse& view, uint64_t id);

}  // namespace quorate::plugin

#include "operator/plugin/health.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <tuple>

#include "operator/model/names.h"

namespace quorate::plugin {
namespace {

using admin::v1::InspectResponse;
using Views = std::vector<const InspectResponse*>;

bool IsInService(const InspectResponse& view) {
  return view.state() == InspectResponse::SERVING || view.state() == InspectResponse::STARTING;
}

// The operator may have died in a restore, before it wrote the new id.
std::string CurrentClusterId(const Inspection& inspection) {
  std::string reported = TextAt(inspection.resource, "/status/clusterID");
  std::string other;
  for (const auto& [name, member] : inspection.members) {
    if (!member.response.ok() || !IsInService(*member.response)) continue;
    const std::string id = model::Hex(member.response->cluster_id());
    if (id == reported) return reported;
    if (other.empty() || Leads(*member.response)) other = id;
  }
  return other.empty() ? reported : other;
}

// The most up-to-date view. A deposed leader may still think that it leads, so the highest term
// wins.
const InspectResponse* NewestView(const Views& views) {
  const auto best = std::ranges::max_element(views, {}, [](const InspectResponse* view) {
    return std::tuple(IsInService(*view), view->term(), Leads(*view), view->leader() != 0,
                      view->configuration().index());
  });
  return best == views.end() ? nullptr : *best;
}

// Empty if the voter is healthy.
std::string UnhealthyReason(const api::Member& voter, const Inspection& inspection,
                            const InspectResponse& best) {
  const auto found = inspection.members.find(voter.name());
  if (found == inspection.members.end() || !found->second.response.ok()) return "does not respond";
  const InspectResponse& view = *found->second.response;
  if (view.state() != InspectResponse::SERVING) {
    return "is " + absl::AsciiStrToLower(InspectResponse::State_Name(view.state()));
  }
  if (view.cluster_id() != best.cluster_id() || view.member_id() != voter.id()) {
    return "has another member's data";
  }
  if (view.stalled_ms() != 0) return "is stalled";
  if (std::ranges::count(best.corrupt(), voter.id()) > 0) return "is corrupt";
  const bool inactive = std::ranges::any_of(best.peers(), [&](const InspectResponse::Peer& peer) {
    return peer.id() == voter.id() && !peer.active();
  });
  return view.leader() == 0 || view.leader() != best.leader() || inactive ? "has no leader" : "";
}

void CheckMembers(const Inspection& inspection, const InspectResponse& best, Health& health) {
  for (const api::Member& member : best.configuration().members()) {
    if (member.role() != api::Member::VOTER) continue;
    ++health.voters;
    const std::string unhealthy_reason = UnhealthyReason(member, inspection, best);
    if (unhealthy_reason.empty()) {
      ++health.healthy_voters;
    } else {
      health.reasons.push_back(fmt::format("{} {}", NameIn(best, member.id()), unhealthy_reason));
    }
  }
  if (!best.no_space().empty()) health.reasons.emplace_back("NOSPACE is raised");
  if (!best.corrupt().empty()) health.reasons.emplace_back("CORRUPT is raised");
  if (!best.read_only().empty()) {
    health.reasons.push_back("the cluster is read-only: " + best.read_only());
  }
  const Json& wanted = At(inspection.resource, "/spec/replicas");
  if (wanted.is_number() && wanted > health.voters) {
    health.reasons.push_back(fmt::format("spec.replicas is {}", wanted.dump()));
  }
  if (!IsInService(best) || best.leader() == 0) {
    health.level = HealthLevel::kNoQuorum;
  } else {
    health.level = health.reasons.empty() ? HealthLevel::kHealthy : HealthLevel::kDegraded;
  }
}

// The level when no responding member has a log of this cluster.
HealthLevel LevelWithoutViews(const Inspection& inspection, std::vector<std::string>& reasons) {
  const bool answered = std::ranges::any_of(
      inspection.members, [](const auto& each) { return each.second.response.ok(); });
  if (!answered && At(inspection.resource, "/spec/hibernated") == true)
    return HealthLevel::kHibernated;
  reasons.emplace_back(answered ? "no member that answers is in service" : "no member answers");
  return answered ? HealthLevel::kNoQuorum : HealthLevel::kUnknown;
}

bool Contradicts(const Health& health, const Json& status) {
  if (!status.contains("phase") || health.level == HealthLevel::kUnknown) return false;
  const std::string phase = TextAt(status, "/phase");
  if ((phase == "Healthy" || phase == "Standby") && health.level != HealthLevel::kHealthy)
    return true;
  if (!health.has_quorum()) return status.value("readyReplicas", 0) > 0;
  const std::string leader = TextAt(status, "/leader");
  return phase == "QuorumLost" || TextAt(status, "/clusterID") != health.cluster_id ||
         status.value("readyReplicas", 0) != health.healthy_voters ||
         (health.leader != nullptr && !leader.empty() && leader != health.leader->name());
}

}  // namespace

bool Leads(const InspectResponse& view) {
  return view.state() == InspectResponse::SERVING && view.leader() == view.member_id();
}

Views ViewsOf(const Inspection& inspection, const std::string& cluster_id) {
  Views views;
  for (const auto& [name, member] : inspection.members) {
    if (member.response.ok() && model::Hex(member.response->cluster_id()) == cluster_id) {
      views.push_back(&*member.response);
    }
  }
  return views;
}

std::string NameIn(const InspectResponse& view, uint64_t id) {
  for (const api::Member& member : view.configuration().members()) {
    if (member.id() == id && !member.name().empty()) return member.name();
  }
  return model::Hex(id);
}

Health HealthOf(const Inspection& inspection) {
  Health health{.cluster_id = CurrentClusterId(inspection)};
  const InspectResponse* best = NewestView(ViewsOf(inspection, health.cluster_id));
  if (best == nullptr || best->configuration().members().empty()) {
    health.level = LevelWithoutViews(inspection, health.reasons);
  } else {
    if (Leads(*best)) health.leader = best;
    CheckMembers(inspection, *best, health);
  }
  health.status_is_stale = Contradicts(health, At(inspection.resource, "/status"));
  return health;
}

const char* Name(HealthLevel level) {
  constexpr const char* kNames[] = {"Healthy", "Degraded", "NoQuorum", "Hibernated", "Unknown"};
  return kNames[static_cast<int>(level)];
}

}  // namespace quorate::plugin

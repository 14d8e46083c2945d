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
std::string CurrentClusterId(const Sight& sight) {
  std::string reported = TextAt(sight.resource, "/status/clusterID");
  std::string other;
  for (const auto& [name, member] : sight.members) {
    if (!member.answer.ok() || !IsInService(*member.answer)) continue;
    const std::string id = model::Hex(member.answer->cluster_id());
    if (id == reported) return reported;
    if (other.empty() || Leads(*member.answer)) other = id;
  }
  return other.empty() ? reported : other;
}

// The member that knows best. A deposed leader may not know it yet, so the highest term counts.
const InspectResponse* BestInformed(const Views& views) {
  const auto best = std::ranges::max_element(views, {}, [](const InspectResponse* view) {
    return std::tuple(IsInService(*view), view->term(), Leads(*view), view->leader() != 0,
                      view->configuration().index());
  });
  return best == views.end() ? nullptr : *best;
}

// Empty if the voter is healthy.
std::string TroubleOf(const api::Member& voter, const Sight& sight, const InspectResponse& best) {
  const auto found = sight.members.find(voter.name());
  if (found == sight.members.end() || !found->second.answer.ok()) return "does not answer";
  const InspectResponse& view = *found->second.answer;
  if (view.state() != InspectResponse::SERVING) {
    return "is " + absl::AsciiStrToLower(InspectResponse::State_Name(view.state()));
  }
  if (view.cluster_id() != best.cluster_id() || view.member_id() != voter.id()) {
    return "has another member's data";
  }
  if (view.stalled_ms() != 0) return "is stalled";
  if (std::ranges::count(best.corrupt(), voter.id()) > 0) return "is corrupt";
  const bool unheard = std::ranges::any_of(best.peers(), [&](const InspectResponse::Peer& peer) {
    return peer.id() == voter.id() && !peer.active();
  });
  return view.leader() == 0 || view.leader() != best.leader() || unheard ? "has no leader" : "";
}

void JudgeMembers(const Sight& sight, const InspectResponse& best, Health& health) {
  for (const api::Member& member : best.configuration().members()) {
    if (member.role() != api::Member::VOTER) continue;
    ++health.voters;
    const std::string trouble = TroubleOf(member, sight, best);
    if (trouble.empty()) {
      ++health.healthy_voters;
    } else {
      health.reasons.push_back(fmt::format("{} {}", NameIn(best, member.id()), trouble));
    }
  }
  if (!best.no_space().empty()) health.reasons.emplace_back("NOSPACE is raised");
  if (!best.corrupt().empty()) health.reasons.emplace_back("CORRUPT is raised");
  if (!best.read_only().empty()) {
    health.reasons.push_back("the cluster is read-only: " + best.read_only());
  }
  const Json& wanted = At(sight.resource, "/spec/replicas");
  if (wanted.is_number() && wanted > health.voters) {
    health.reasons.push_back(fmt::format("spec.replicas is {}", wanted.dump()));
  }
  if (!IsInService(best) || best.leader() == 0) {
    health.verdict = Verdict::kNoQuorum;
  } else {
    health.verdict = health.reasons.empty() ? Verdict::kHealthy : Verdict::kDegraded;
  }
}

// For when no member that answers has a log of this cluster.
Verdict VerdictWithoutViews(const Sight& sight, std::vector<std::string>& reasons) {
  const bool answered =
      std::ranges::any_of(sight.members, [](const auto& each) { return each.second.answer.ok(); });
  if (!answered && At(sight.resource, "/spec/hibernated") == true) return Verdict::kHibernated;
  reasons.emplace_back(answered ? "no member that answers is in service" : "no member answers");
  return answered ? Verdict::kNoQuorum : Verdict::kUnknown;
}

bool Contradicts(const Health& health, const Json& status) {
  if (!status.contains("phase") || health.verdict == Verdict::kUnknown) return false;
  const std::string phase = TextAt(status, "/phase");
  if (phase == "Healthy" && health.verdict != Verdict::kHealthy) return true;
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

Views ViewsOf(const Sight& sight, const std::string& cluster_id) {
  Views views;
  for (const auto& [name, member] : sight.members) {
    if (member.answer.ok() && model::Hex(member.answer->cluster_id()) == cluster_id) {
      views.push_back(&*member.answer);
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

Health HealthOf(const Sight& sight) {
  Health health{.cluster_id = CurrentClusterId(sight)};
  const InspectResponse* best = BestInformed(ViewsOf(sight, health.cluster_id));
  if (best == nullptr || best->configuration().members().empty()) {
    health.verdict = VerdictWithoutViews(sight, health.reasons);
  } else {
    if (Leads(*best)) health.leader = best;
    JudgeMembers(sight, *best, health);
  }
  health.status_is_stale = Contradicts(health, At(sight.resource, "/status"));
  return health;
}

const char* Name(Verdict verdict) {
  constexpr const char* kNames[] = {"Healthy", "Degraded", "NoQuorum", "Hibernated", "Unknown"};
  return kNames[static_cast<int>(verdict)];
}

}  // namespace quorate::plugin

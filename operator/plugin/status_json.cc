#include <absl/strings/ascii.h>

#include <algorithm>
#include <tuple>

#include "operator/model/names.h"
#include "operator/model/request_json.h"
#include "operator/plugin/health.h"
#include "operator/plugin/status.h"

namespace quorate::plugin {
namespace {

using admin::v1::InspectResponse;

// So that demo-10 follows demo-9.
bool IsEarlierName(const std::string& a, const std::string& b) {
  return std::forward_as_tuple(a.size(), a) < std::forward_as_tuple(b.size(), b);
}

std::vector<std::string> ConfigMembers(const InspectResponse& view, bool voters) {
  std::vector<std::string> names;
  for (const api::Member& member : view.configuration().members()) {
    if ((member.role() == api::Member::VOTER) == voters) names.push_back(NameIn(view, member.id()));
  }
  std::ranges::sort(names, IsEarlierName);
  return names;
}

std::string RoleOf(const InspectResponse& view) {
  if (Leads(view)) return "leader";
  if (view.state() != InspectResponse::SERVING && view.state() != InspectResponse::STARTING) {
    return "none";
  }
  return std::ranges::count(ConfigMembers(view, true), NameIn(view, view.member_id())) > 0
             ? "voter"
             : "learner";
}

uint64_t LagOf(const InspectResponse& view, const Inspection& inspection) {
  uint64_t committed = view.applied_index();
  for (const InspectResponse* other : ViewsOf(inspection, model::Hex(view.cluster_id()))) {
    committed = std::max(committed, other->commit_index());
  }
  return committed - view.applied_index();
}

Json AlarmsOf(const InspectResponse& view) {
  Json alarms = Json::array();
  if (std::ranges::count(view.no_space(), view.member_id()) > 0) alarms.push_back("NOSPACE");
  if (std::ranges::count(view.corrupt(), view.member_id()) > 0) alarms.push_back("CORRUPT");
  return alarms;
}

Json OwnView(const InspectResponse& view, const Inspection& inspection) {
  Json json = {{"state", absl::AsciiStrToLower(InspectResponse::State_Name(view.state()))},
               {"version", view.version()}};
  if (!view.reason().empty()) json["reason"] = view.reason();
  if (view.has_refounding()) {
    const admin::v1::Refounding& refounding = view.refounding();
    json["reason"] = "restoring: " +
                     (refounding.failure().empty() ? refounding.progress() : refounding.failure());
  }
  if (view.stalled_ms() != 0) json["stalledSeconds"] = view.stalled_ms() / 1000;
  if (view.doubt_index() != 0) json["doubtIndex"] = view.doubt_index();
  // A member that is blank, removed or damaged has no log to describe.
  if (view.term() == 0) return json;
  json.update({{"id", model::Hex(view.member_id())},
               {"clusterID", model::Hex(view.cluster_id())},
               {"role", RoleOf(view)},
               {"term", view.term()},
               {"lastIndex", view.last_index()},
               {"commitIndex", view.commit_index()},
               {"appliedIndex", view.applied_index()},
               {"lag", LagOf(view, inspection)},
               {"revision", view.revision()},
               {"configIndex", view.configuration().index()},
               {"voters", ConfigMembers(view, true)},
               {"learners", ConfigMembers(view, false)},
               {"usedBytes", view.used_bytes()},
               {"quotaBytes", view.quota_bytes()},
               {"alarms", AlarmsOf(view)}});
  if (view.leader() != 0) json["leader"] = NameIn(view, view.leader());
  return json;
}

// The leader's view distinguishes a member that is down from a member that only we cannot reach.
Json NoView(const std::string& name, const absl::Status& cause, const InspectResponse* leader) {
  Json json = {{"error", Message(cause)}};
  if (leader == nullptr) return json;
  for (const InspectResponse::Peer& peer : leader->peers()) {
    if (NameIn(*leader, peer.id()) != name) continue;
    json["seenByLeader"] = {{"active", peer.active()}, {"silentSeconds", peer.silent_ms() / 1000}};
  }
  return json;
}

// Zero unless the member has lost entries that it had acknowledged to this leader.
uint64_t LostIndex(const std::string& name, const InspectResponse* leader) {
  if (leader == nullptr) return 0;
  for (const InspectResponse::Peer& peer : leader->peers()) {
    if (NameIn(*leader, peer.id()) == name) return peer.lost_index();
  }
  return 0;
}

Json Shipping(const admin::v1::BackupStatus& backup) {
  Json json = {{"shippedRevision", backup.shipped().revision()},
               {"behindSeconds", backup.behind_ms() / 1000}};
  if (!backup.error().empty()) json["error"] = backup.error();
  return json;
}

void WarnOfDisagreement(Json& status) {
  std::map<Json, Json> first_at;  // By cluster id and configuration index.
  for (const Json& member : status["members"]) {
    if (!member.contains("configIndex")) continue;
    const Json place = Json::array({member["clusterID"], member["configIndex"]});
    const Json& first = first_at.try_emplace(place, member).first->second;
    if (first["voters"] == member["voters"] && first["learners"] == member["learners"]) continue;
    status["warnings"].push_back(fmt::format("{} and {} hold different configurations at index {}",
                                             TextAt(first, "/name"), TextAt(member, "/name"),
                                             FormatField(member, "/configIndex")));
  }
}

void WarnOfIdleOperator(const Json& resource, Json& warnings) {
  if (At(resource, "/spec/paused") == true) {
    warnings.push_back("spec.paused is true, so the operator changes nothing");
  }
  if (At(resource, "/status/observedGeneration") != At(resource, "/metadata/generation")) {
    warnings.push_back("the operator has not yet seen the current spec; if this lasts, it is down");
  }
}

Json Unfinished(const Json& operations) {
  Json unfinished = Json::array();
  for (const Json& operation : operations) {
    if (model::ShowsOutcome(operation)) continue;
    const std::string phase = TextAt(operation, "/status/phase");
    unfinished.push_back({{"name", kube::KeyOf(operation).name},
                          {"type", TextAt(operation, "/spec/type")},
                          {"phase", phase.empty() ? "Pending" : phase},
                          {"message", TextAt(operation, "/status/message")}});
  }
  return unfinished;
}

}  // namespace

Json StatusJson(const Inspection& inspection) {
  const kube::Key key = kube::KeyOf(inspection.resource);
  Json status = {{"name", key.name},
                 {"namespace", key.ns},
                 {"time", inspection.time},
                 {"status", inspection.resource.value("status", Json::object())},
                 {"operations", Unfinished(inspection.operations)},
                 {"members", Json::array()},
                 {"warnings", inspection.warnings}};
  const Health health = HealthOf(inspection);
  status["health"] = {{"verdict", Name(health.level)},
                      {"reasons", health.reasons},
                      {"voters", health.voters},
                      {"healthyVoters", health.healthy_voters}};
  status["statusIsStale"] = health.status_is_stale;
  if (!health.cluster_id.empty()) status["clusterID"] = health.cluster_id;
  const InspectResponse* leader = health.leader;
  if (leader != nullptr) status["leader"] = leader->name();
  if (leader != nullptr && leader->backup().configured()) {
    status["shipping"] = Shipping(leader->backup());
  }

  std::vector<std::string> names;
  for (const auto& [name, member] : inspection.members) names.push_back(name);
  std::ranges::sort(names, IsEarlierName);
  for (const std::string& name : names) {
    const auto& [node, response] = inspection.members.at(name);
    Json member =
        response.ok() ? OwnView(*response, inspection) : NoView(name, response.status(), leader);
    member["name"] = name;
    if (const uint64_t lost = LostIndex(name, leader); lost != 0) member["lostIndex"] = lost;
    if (!node.empty()) member["node"] = node;
    status["members"].push_back(std::move(member));
  }
  WarnOfDisagreement(status);
  WarnOfIdleOperator(inspection.resource, status["warnings"]);
  return status;
}

}  // namespace quorate::plugin

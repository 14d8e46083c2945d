// The part of json.h that writes the cluster's status.
#include "operator/model/json.h"
#include "operator/model/json_fields.h"
#include "operator/model/state_json.h"

namespace quorate::model {
namespace {

// Every write to a cluster moves the end of its window, and must not cause a write to Kubernetes.
constexpr std::chrono::seconds kWindowInterval(5);
// A quiet cluster's heartbeats move it too.
constexpr std::chrono::seconds kQuietWindowInterval(60);

Json ShowMember(const MemberStatus& member) {
  Json json = {{"name", member.name},
               {"id", Hex(Raw(member.id))},
               {"role", member.voter ? "Voter" : "Learner"},
               {"healthy", member.healthy}};
  if (!member.node.empty()) json["node"] = member.node;
  if (!member.version.empty()) json["version"] = member.version;
  if (!member.problem.empty()) json["problem"] = member.problem;
  if (Raw(member.applied_config_index) != 0) {
    json["appliedConfigIndex"] = Raw(member.applied_config_index);
  }
  return json;
}

Json ShowWindow(const Window& window) {
  return {{"from", ShowPoint(window.first)}, {"to", ShowPoint(window.last)}};
}

Json ShowTimeline(const Timeline& timeline) {
  return {{"timeline", timeline.name}, {"windows", WriteAll(timeline.windows, ShowWindow)}};
}

// Whether the status may keep the end that it shows for the last window. The operator's or the
// leader's clock may be wrong, and a time in the future must not block updates for ever.
bool IsRecentEnough(const Json& shown, const Point& end, Time now) {
  const bool quiet = At(shown, "/revision", int64_t{0}) == end.revision;
  const auto age = (quiet ? end.time : now) - ReadPreciseTime(shown.at("time"));
  return std::chrono::abs(age) < (quiet ? kQuietWindowInterval : kWindowInterval);
}

Json ShowArchive(const BackupReport& report, const Json& before, Time now) {
  Json json = {{"timeline", report.timeline},
               {"line", report.timeline},
               {"lastSnapshotTime", WriteTime(report.snapshot_time)},
               {"windows", WriteAll(report.windows, ShowWindow)}};
  if (!report.location.empty()) json["location"] = report.location;
  if (!report.earlier.empty()) json["earlier"] = WriteAll(report.earlier, ShowTimeline);
  for (const BackupWarning& warning : report.warnings) json["warnings"].push_back(warning.message);
  if (report.windows.empty()) {
    json.erase("lastSnapshotTime");
    return json;
  }
  const Json::json_pointer end(fmt::format("/windows/{}/to", report.windows.size() - 1));
  if (!before.contains(end / "time")) return json;
  Json held_back = json;
  held_back[end] = before[end];
  const bool stays =
      held_back == before && IsRecentEnough(before[end], report.windows.back().last, now);
  return stays ? before : json;
}

Json ShowSurvivor(const Survivor& survivor) {
  return {{"name", survivor.name},
          {"term", Raw(survivor.end.term)},
          {"index", Raw(survivor.end.index)},
          {"revision", survivor.end.revision}};
}

Json ShowMissingMember(const MissingMember& missing_member) {
  return {{"name", missing_member.name}, {"reason", missing_member.reason}};
}

Json ShowKeptPvc(const KeptPvc& pvc) {
  return {{"name", pvc.name},
          {"reason", pvc.reason},
          {"message", pvc.message},
          {"command", pvc.command}};
}

Json ShowQuorumLoss(const QuorumLoss& loss) {
  Json json = {{"survivors", WriteAll(loss.survivors, ShowSurvivor)},
               {"lost", WriteAll(loss.lost, ShowMissingMember)},
               {"silent", WriteAll(loss.silent, ShowMissingMember)},
               {"proven", loss.proven},
               {"atRisk", loss.at_risk}};
  if (!loss.command.empty()) json["command"] = loss.command;
  return json;
}

// A lag that grows must not cause a write to Kubernetes in every second.
int64_t RoundedLag(std::chrono::milliseconds lag) {
  const int64_t seconds = lag.count() / 1000;
  return seconds - seconds % (seconds < 10 ? 1 : seconds < 120 ? 10 : 60);
}

// The stragglers' keys are left out, because not only root reads the status.
Json ShowFollow(const FollowReport& follow) {
  Json json = {{"role", follow.standby ? "Standby" : "Primary"}};
  if (follow.standby && !follow.copying) {
    json["lagSeconds"] = RoundedLag(follow.lag);
    json["clientsAtSource"] = follow.has_stragglers;
    if (follow.proven_revision != 0) json["provenRevision"] = follow.proven_revision;
  }
  if (follow.promotion.state == Promotion::State::kDone)
    json["promotion"] = follow.promotion.outcome;
  return json;
}

bool HasMoved(const Json& shown, const BackupReport& report) {
  const std::string location = TextAt(shown, "/location");
  return !location.empty() && !report.location.empty() && location != report.location;
}

// `resource` has the status from before.
void WriteRecoveryStatus(const Status& status, const Json& resource, Time now, Json& json) {
  const bool same_cluster = TextAt(resource, "/status/clusterID") == Hex(Raw(status.cluster_id));
  const Json before = same_cluster ? At(resource, "/status/backup", Json()) : Json();
  if (status.backup && (status.backup->listed || !status.backup->windows.empty())) {
    json["backup"] = ShowArchive(*status.backup, before, now);
  } else if (status.backup && !before.is_null() && !HasMoved(before, *status.backup)) {
    // Only a leader knows the window, and it is needed most when there is none.
    json["backup"] = before;
  }
  if (!status.read_only.empty()) json["readOnly"] = status.read_only;
  if (!status.undeclared_accounts.empty()) json["undeclaredAccounts"] = status.undeclared_accounts;
  if (status.quorum_loss) json["recovery"] = ShowQuorumLoss(*status.quorum_loss);
  if (status.origin) json["origin"] = WriteOrigin(*status.origin, ShowPoint(status.origin->point));
  if (!status.retired_pvcs.empty()) json["retiredClaims"] = status.retired_pvcs;
  if (!status.kept_pvcs.empty()) json["keptClaims"] = WriteAll(status.kept_pvcs, ShowKeptPvc);
}

}  // namespace

Json WriteStatus(const Status& status, const Json& resource, Time now) {
  Json json = {{"observedGeneration", At(resource, "/metadata/generation", int64_t{0})},
               {"phase", status.phase},
               {"selector", Selector({.name = TextAt(resource, "/metadata/name")})},
               {"replicas", status.replicas},
               {"readyReplicas", status.ready_replicas},
               {"members", WriteAll(status.members, ShowMember)},
               {"history", WriteAll(status.history, ShowOperation)}};
  if (Raw(status.cluster_id) != 0) json["clusterID"] = Hex(Raw(status.cluster_id));
  if (Raw(status.config_index) != 0) json["configIndex"] = Raw(status.config_index);
  if (status.storage_bytes != 0) json["storageBytes"] = status.storage_bytes;
  if (!status.reason.empty()) json["reason"] = status.reason;
  if (!status.endpoint.empty()) json["endpoint"] = status.endpoint;
  if (!status.external_endpoint.empty()) json["externalEndpoint"] = status.external_endpoint;
  if (status.certificates_expire != Time::max()) {
    json["certificatesExpireAt"] = WriteTime(status.certificates_expire);
  }
  if (!status.leader.empty()) json["leader"] = status.leader;
  if (status.operation) {
    json["operation"] = ShowOperation(*status.operation);
    json["operation"]["waitingFor"] = status.waiting_for;
  }
  WriteRecoveryStatus(status, resource, now, json);
  if (status.follow) json["follow"] = ShowFollow(*status.follow);
  for (const Condition& condition : status.conditions) {
    json["conditions"].push_back(ShowCondition(condition, resource, now));
  }
  return json;
}

}  // namespace quorate::model

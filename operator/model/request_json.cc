#include "operator/model/request_json.h"

#include "operator/model/json_fields.h"

namespace quorate::model {
namespace {

Json WriteRestorePoint(const RestorePoint& point) {
  Json json = Json::object();
  if (point.revision) json["revision"] = *point.revision;
  if (point.time) json["time"] = WriteTime(*point.time);
  if (!point.timeline.empty()) json["timeline"] = point.timeline;
  return json;
}

Json WriteRequestSpec(const Request& request) {
  Json spec = WriteRestorePoint(request.point);
  spec["type"] = Name(request.type);
  if (Raw(request.cluster_id) != 0) spec["clusterID"] = Hex(Raw(request.cluster_id));
  if (!request.member.empty()) spec["member"] = request.member;
  if (request.force) spec["force"] = true;
  return spec;
}

Request ReadRequestParts(const Json& metadata, const Json& spec) {
  Request request{.name = metadata.at("name"),
                  .uid = metadata.at("uid"),
                  .type = ReadName<RequestType::kPromote>(spec.at("type")),
                  .member = TextAt(spec, "/member"),
                  .point = ReadRestorePoint(spec),
                  .created_at = ReadIfPresent(metadata, "/creationTimestamp", ReadTime),
                  .force = At(spec, "/force", false)};
  if (spec.contains("clusterID")) request.cluster_id = ReadId<ClusterId>(spec["clusterID"]);
  return request;
}

Json WriteRequestStep(const RequestStep& step) {
  return {{"time", WriteTime(step.time)}, {"action", step.action}, {"message", step.message}};
}

RequestStep ReadRequestStep(const Json& json) {
  return {ReadTime(json.at("time")), json.at("action"), json.at("message")};
}

// What the state and the status have in common.
Json WriteProgress(const RequestRecord& record) {
  Json json = {{"startedAt", WriteTime(record.started_at)},
               {"steps", WriteAll(record.steps, WriteRequestStep)}};
  if (record.finished_at) json["finishedAt"] = WriteTime(*record.finished_at);
  return json;
}

}  // namespace

bool ShowsOutcome(const Json& resource) {
  const std::string phase = TextAt(resource, "/status/phase");
  return phase == "Succeeded" || phase == "Failed" || phase == "Expired";
}

absl::StatusOr<Request> ReadRequest(const Json& resource) try {
  // Backup tools drop the status and change the UID, so the request may have run long ago.
  if (At(resource, "/metadata/labels", Json::object()).contains(kRestoreLabel)) {
    return absl::FailedPreconditionError(
        "it was restored from a backup, and so is not run; create it again if you want it to run");
  }
  return ReadRequestParts(resource.at("metadata"), resource.at("spec"));
} catch (const std::exception& error) {
  return absl::InvalidArgumentError(fmt::format(
      "the spec cannot be read: {}; install this version's CRD and create the resource again",
      error.what()));
}

Json WritePhase(std::string_view phase, std::string_view reason, const std::string& message,
                const Json& resource, Time now) {
  const Condition ready{"Ready", phase == "Succeeded" ? "True" : "False", std::string(reason),
                        message};
  return {{"phase", phase},
          {"message", message},
          {"conditions", Json::array({ShowCondition(ready, resource, now)})}};
}

Json WriteRequestStatus(const RequestRecord& record, const std::string& waiting_for,
                        const Json& resource, Time now) {
  const Outcome phase = record.outcome == Outcome::kRefused ? Outcome::kFailed : record.outcome;
  Json status =
      WritePhase(Name(phase), Name(record.outcome),
                 phase == Outcome::kRunning ? waiting_for : record.message, resource, now);
  status.update(WriteProgress(record));
  return status;
}

Json WriteRequester(const Json& resource, bool verified) {
  Json json = Json::object();
  const Json annotations = At(resource, "/metadata/annotations", Json::object());
  // The policy lets a backup tool restore a resource as it was.
  const bool restored = At(resource, "/metadata/labels", Json::object()).contains(kRestoreLabel);
  if (verified && !restored && annotations.contains(kRequesterAnnotation)) {
    json["requestedBy"] = annotations[kRequesterAnnotation];
  }
  return json;
}

std::optional<TakenBackup> ReadTakenBackup(const Json& resource) {
  const std::string location = TextAt(resource, "/status/location");
  if (location.empty()) return std::nullopt;
  return TakenBackup{.name = TextAt(resource, "/metadata/name"),
                     .location = location,
                     .revision = At(resource, "/status/revision", int64_t{0}),
                     .index = LogIndex{At(resource, "/status/index", uint64_t{0})},
                     .expired = TextAt(resource, "/status/phase") == "Expired"};
}

Json WriteBackupPhase(const TakenBackup& backup, const Json& resource, Time now) {
  if (!backup.expired) {
    return WritePhase("Succeeded", "Succeeded",
                      fmt::format("revision {} is in {}", backup.revision, backup.location),
                      resource, now);
  }
  return WritePhase("Expired", "Expired",
                    fmt::format("the snapshot of revision {} is no longer in the cluster's "
                                "archive: spec.backup.retention has passed, its timeline was "
                                "pruned, or spec.backup now names another bucket or prefix",
                                backup.revision),
                    resource, now);
}

Json WriteBackupStatus(const ArchivedSnapshot& snapshot, ClusterId cluster_id, const Json& resource,
                       Time now) {
  Json status = WriteBackupPhase(
      {.location = snapshot.location, .revision = snapshot.point.revision}, resource, now);
  status.update(ShowPoint(snapshot.point));
  status.update({{"clusterID", Hex(Raw(cluster_id))},
                 {"index", Raw(snapshot.point.index)},
                 {"size", snapshot.size},
                 {"sha256", snapshot.sha256},
                 {"location", snapshot.location}});
  return status;
}

Json WriteRequestRecord(const RequestRecord& record) {
  Json json = WriteProgress(record);
  json.update({{"name", record.request.name},
               {"uid", record.request.uid},
               {"spec", WriteRequestSpec(record.request)},
               {"outcome", Name(record.outcome)},
               {"message", record.message}});
  if (record.follow_generation != 0) json["followGeneration"] = record.follow_generation;
  return json;
}

RequestRecord ReadRequestRecord(const Json& json) {
  RequestRecord record{.request = ReadRequestParts(json, json.at("spec")),
                       .started_at = ReadTime(json.at("startedAt")),
                       .outcome = ReadName<Outcome::kFailed>(json.at("outcome")),
                       .message = json.at("message"),
                       .steps = ReadAll(json.at("steps"), ReadRequestStep),
                       .follow_generation = At(json, "/followGeneration", uint64_t{0})};
  if (json.contains("finishedAt")) record.finished_at = ReadTime(json["finishedAt"]);
  return record;
}

RestorePoint ReadRestorePoint(const Json& json) {
  RestorePoint point{.timeline = TextAt(json, "/timeline")};
  if (json.contains("revision")) point.revision = json["revision"].get<int64_t>();
  if (json.contains("time")) point.time = ReadPreciseTime(json["time"]);
  return point;
}

}  // namespace quorate::model

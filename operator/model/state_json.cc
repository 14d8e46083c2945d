// The format of NAME-state. Every later version must read what this one writes.
#include "operator/model/state_json.h"

#include "operator/model/json_fields.h"
#include "operator/model/request_json.h"

namespace quorate::model {
namespace {

constexpr int kStateFormat = 2;

Json WriteMember(const Member& member) {
  Json json = {{"name", member.name},
               {"id", Hex(Raw(member.id))},
               {"slot", member.slot},
               {"standing", Name(member.phase)},
               {"voted", member.voted}};
  if (member.unexamined) json["unexamined"] = true;
  if (member.tolerance != Tolerance()) {
    json["tolerance"] = {{"nodes", member.tolerance.nodes}, {"zones", member.tolerance.zones}};
  }
  return json;
}

Member ReadMember(const Json& json) {
  return {.name = json.at("name"),
          .id = ReadId<MemberId>(json.at("id")),
          .slot = json.at("slot"),
          .phase = ReadName<MemberPhase::kRemoved>(json.at("standing")),
          .voted = json.at("voted"),
          .unexamined = At(json, "/unexamined", false),
          .tolerance = {At(json, "/tolerance/nodes", 0), At(json, "/tolerance/zones", 0)}};
}

Json WriteConfigMember(const ConfigMember& entry) {
  return {{"id", Hex(Raw(entry.id))},
          {"name", entry.name},
          {"voter", entry.voter},
          {"incarnation", Hex(Raw(entry.incarnation))}};
}

ConfigMember ReadConfigMember(const Json& json) {
  return {.id = ReadId<MemberId>(json.at("id")),
          .name = json.at("name"),
          .voter = json.at("voter"),
          .incarnation = ReadId<Incarnation>(json.at("incarnation"))};
}

Json WriteChange(const MembershipChange& change) {
  return {{"action", Name(change.action)},
          {"subject", WriteConfigMember(change.subject)},
          {"basis", Raw(change.basis)},
          {"intended", WriteAll(change.intended, WriteConfigMember)},
          {"requestID", change.request_id}};
}

MembershipChange ReadChange(const Json& json) {
  return {.action = ReadName<Action::kRemove>(json.at("action")),
          .subject = ReadConfigMember(json.at("subject")),
          .basis = LogIndex{json.at("basis").get<uint64_t>()},
          .intended = ReadAll(json.at("intended"), ReadConfigMember),
          .request_id = json.at("requestID")};
}

Json WriteStep(const VerifiedChange& step) {
  return {{"action", Name(step.action)},
          {"member", step.member},
          {"configIndex", Raw(step.index)},
          {"confirmedBy", step.confirmed_by}};
}

VerifiedChange ReadStep(const Json& json) {
  return {.action = ReadName<Action::kRestart>(json.at("action")),
          .member = json.at("member"),
          .index = LogIndex{json.at("configIndex").get<uint64_t>()},
          .confirmed_by = json.at("confirmedBy")};
}

Json WriteOperation(const Operation& operation) {
  Json json = ShowOperation(operation);
  json["progressedAt"] = WriteTime(operation.progressed_at);
  json["replaces"] = Hex(Raw(operation.replaces));
  json["ineffective"] = operation.ineffective;
  if (operation.pending) json["pending"] = WriteChange(*operation.pending);
  if (!operation.request.empty()) json["request"] = operation.request;
  if (Raw(operation.restarts) != 0) {
    json["restarts"] = Hex(Raw(operation.restarts));
    json["oldPod"] = operation.old_pod;
  }
  if (!operation.destinations.empty()) json["destinations"] = operation.destinations;
  return json;
}

Operation ReadOperation(const Json& json) {
  Operation operation{.kind = ReadName<OperationKind::kSpread>(json.at("kind")),
                      .reason = json.at("reason"),
                      .started_at = ReadTime(json.at("startedAt")),
                      .progressed_at = ReadTime(json.at("progressedAt")),
                      .replaces = ReadId<MemberId>(json.at("replaces")),
                      .cancel_reason = TextAt(json, "/calledOff"),
                      .steps = ReadAll(json.at("steps"), ReadStep),
                      .ineffective = json.at("ineffective")};
  if (json.contains("finishedAt")) operation.finished_at = ReadTime(json["finishedAt"]);
  if (json.contains("pending")) operation.pending = ReadChange(json["pending"]);
  operation.request = TextAt(json, "/request");
  if (json.contains("restarts")) operation.restarts = ReadId<MemberId>(json["restarts"]);
  operation.old_pod = TextAt(json, "/oldPod");
  operation.destinations = At(json, "/destinations", operation.destinations);
  return operation;
}

Json WritePoint(const Point& point) {
  Json json = ShowPoint(point);
  json.update({{"term", Raw(point.term)}, {"index", Raw(point.index)}});
  return json;
}

Point ReadStoredPoint(const Json& json) {
  return {.term = Term{json.at("term").get<uint64_t>()},
          .index = LogIndex{json.at("index").get<uint64_t>()},
          .revision = json.at("revision"),
          .time = ReadIfPresent(json, "/time", ReadPreciseTime).value_or(PreciseTime())};
}

Origin ReadStoredOrigin(const Json& json) {
  return {.kind = ReadName<OriginKind::kFollowed>(json.at("kind")),
          .source = json.at("source"),
          .point = ReadStoredPoint(json),
          .first_revision = json.at("firstRevision"),
          .remark = TextAt(json, "/remark")};
}

Json WriteBackoff(const Backoff& backoff) {
  return {{"failures", backoff.failures},
          {"lastAt", WriteTime(backoff.last_at)},
          {"cause", backoff.cause}};
}

Backoff ReadBackoff(const Json& json) {
  return {.failures = json.at("failures"),
          .last_at = ReadTime(json.at("lastAt")),
          .cause = json.at("cause")};
}

Json WriteClusterId(const ClusterId& id) { return Hex(Raw(id)); }

Json WriteRetiredMember(const RetiredMember& retired_member) {
  Json json = {{"member", WriteMember(retired_member.member)},
               {"clusterID", WriteClusterId(retired_member.cluster_id)},
               {"discarded", retired_member.discarded},
               {"unusable", retired_member.unusable}};
  if (retired_member.end) json["end"] = WritePoint(*retired_member.end);
  if (retired_member.silent_since) json["silentSince"] = WriteTime(*retired_member.silent_since);
  return json;
}

RetiredMember ReadRetiredMember(const Json& json) {
  return {.member = ReadMember(json.at("member")),
          .cluster_id = ReadId<ClusterId>(json.at("clusterID")),
          .discarded = json.at("discarded"),
          .unusable = json.at("unusable"),
          .end = ReadIfPresent(json, "/end", ReadStoredPoint),
          .silent_since = ReadIfPresent(json, "/silentSince", ReadTime)};
}

Json WriteAncestor(const Ancestor& ancestor) {
  Json json = {{"timeline", ancestor.timeline}};
  if (ancestor.end) json["end"] = WritePoint(*ancestor.end);
  if (ancestor.left_at) json["leftAt"] = WritePoint(*ancestor.left_at);
  return json;
}

Ancestor ReadAncestor(const Json& json) {
  return {.timeline = json.at("timeline"),
          .end = ReadIfPresent(json, "/end", ReadStoredPoint),
          .left_at = ReadIfPresent(json, "/leftAt", ReadStoredPoint)};
}

Json WriteWriter(const Writer& writer) {
  return {{"id", Hex(writer.id)}, {"until", Raw(writer.until)}};
}

Writer ReadWriter(const Json& json) {
  return {ReadId<uint64_t>(json.at("id")), LogIndex{json.at("until").get<uint64_t>()}};
}

Json WriteStoredAncestry(const Ancestry& ancestry) {
  return {{"timeline", ancestry.timeline},
          {"archived", ancestry.archived},
          {"writers", WriteAll(ancestry.writers, WriteWriter)},
          {"ancestors", WriteAll(ancestry.ancestors, WriteAncestor)}};
}

Ancestry ReadStoredAncestry(const Json& json) {
  return {.timeline = json.at("timeline"),
          .archived = json.at("archived"),
          .writers = ReadAll(json.at("writers"), ReadWriter),
          .ancestors = ReadAll(json.at("ancestors"), ReadAncestor)};
}

Json WriteRestoreProgress(const RestoreProgress& progress) {
  Json json = {{"stage", Name(progress.stage)},
               {"copied", progress.copied},
               {"progressedAt", WriteTime(progress.at)},
               {"hadQuorum", progress.had_quorum},
               {"founders", progress.seed_members}};
  if (progress.read_only_revision) json["readOnlyRevision"] = *progress.read_only_revision;
  return json;
}

RestoreProgress ReadRestoreProgress(const Json& json) {
  RestoreProgress progress{.stage = ReadName<RestoreStage::kSwitching>(json.at("stage")),
                           .copied = json.at("copied"),
                           .at = ReadTime(json.at("progressedAt")),
                           .had_quorum = json.at("hadQuorum"),
                           .seed_members = json.at("founders")};
  if (json.contains("readOnlyRevision")) {
    progress.read_only_revision = json["readOnlyRevision"].get<int64_t>();
  }
  return progress;
}

Json WriteRecovery(const Recovery& recovery) {
  Json json = {{"reason", recovery.reason},
               {"startedAt", WriteTime(recovery.started_at)},
               {"needsSurvivor", recovery.needs_survivor}};
  if (const std::optional<NewCluster>& new_cluster = recovery.new_cluster) {
    json["successor"] = {{"clusterID", WriteClusterId(new_cluster->cluster_id)},
                         {"founder", WriteMember(new_cluster->seed_member)},
                         {"plannedAt", WriteTime(new_cluster->planned_at)},
                         {"givenSurvivor", new_cluster->given_survivor},
                         {"tentative", new_cluster->tentative}};
    if (new_cluster->standby) json["successor"]["standby"] = true;
    if (!new_cluster->archive_failure.empty()) {
      json["successor"]["archiveFailure"] = new_cluster->archive_failure;
    }
  }
  if (recovery.restore != RestoreProgress()) {
    json["restore"] = WriteRestoreProgress(recovery.restore);
  }
  return json;
}

NewCluster ReadNewCluster(const Json& json) {
  return {.cluster_id = ReadId<ClusterId>(json.at("clusterID")),
          .seed_member = ReadMember(json.at("founder")),
          .planned_at = ReadTime(json.at("plannedAt")),
          .given_survivor = json.at("givenSurvivor"),
          .tentative = json.at("tentative"),
          .archive_failure = TextAt(json, "/archiveFailure"),
          .standby = At(json, "/standby", false)};
}

Recovery ReadRecovery(const Json& json) {
  return {
      .reason = json.at("reason"),
      .started_at = ReadTime(json.at("startedAt")),
      .needs_survivor = json.at("needsSurvivor"),
      .new_cluster = ReadIfPresent(json, "/successor", ReadNewCluster),
      .restore = ReadIfPresent(json, "/restore", ReadRestoreProgress).value_or(RestoreProgress())};
}

Json WriteAttempts(const Attempts& attempts) {
  return {{"count", attempts.count},
          {"lastAt", WriteTime(attempts.last_at)},
          {"generation", attempts.generation},
          {"failure", attempts.failure}};
}

Attempts ReadAttempts(const Json& json) {
  return {.count = json.at("count"),
          .last_at = ReadTime(json.at("lastAt")),
          .generation = json.at("generation"),
          .failure = json.at("failure")};
}

}  // namespace

Json ShowOperation(const Operation& operation) {
  Json json = {{"kind", Name(operation.kind)},
               {"reason", operation.reason},
               {"startedAt", WriteTime(operation.started_at)},
               {"steps", WriteAll(operation.steps, WriteStep)}};
  if (operation.finished_at) json["finishedAt"] = WriteTime(*operation.finished_at);
  if (!operation.cancel_reason.empty()) json["calledOff"] = operation.cancel_reason;
  return json;
}

Json WriteOrigin(const Origin& origin, Json json) {
  json.update({{"kind", Name(origin.kind)},
               {"source", origin.source},
               {"firstRevision", origin.first_revision}});
  if (!origin.remark.empty()) json["remark"] = origin.remark;
  return json;
}

std::string WriteState(const State& state) {
  Json json = {{"format", kStateFormat},
               {"clusterID", Hex(Raw(state.cluster_id))},
               {"founded", state.bootstrapped},
               {"image", state.image},
               {"domain", state.domain},
               {"auth", state.auth},
               {"configIndex", Raw(state.config_index)},
               {"nextNumber", state.next_number},
               {"members", WriteAll(state.members, WriteMember)},
               {"history", WriteAll(state.history, WriteOperation)}};
  if (state.operation) json["operation"] = WriteOperation(*state.operation);
  if (!state.requests.empty()) json["requests"] = WriteAll(state.requests, WriteRequestRecord);
  if (state.hibernated) json["hibernated"] = true;
  if (state.waking_since) json["wakingSince"] = WriteTime(*state.waking_since);
  if (state.backoff.failures > 0) json["backoff"] = WriteBackoff(state.backoff);
  for (const auto& [node, since] : state.missing_nodes) {
    json["missingNodes"][node] = WriteTime(since);
  }
  if (state.recovery) json["recovery"] = WriteRecovery(*state.recovery);
  if (state.attempts.count > 0) json["attempts"] = WriteAttempts(state.attempts);
  if (!state.retired.empty()) json["retired"] = WriteAll(state.retired, WriteRetiredMember);
  if (!state.former_ids.empty()) json["formerIDs"] = WriteAll(state.former_ids, WriteClusterId);
  if (state.origin) json["origin"] = WriteOrigin(*state.origin, WritePoint(state.origin->point));
  if (state.source_moved_to != 0) json["sourceMovedTo"] = state.source_moved_to;
  if (state.ancestry != Ancestry()) json["ancestry"] = WriteStoredAncestry(state.ancestry);
  if (Raw(state.ancestry_index) != 0) json["ancestryIndex"] = Raw(state.ancestry_index);
  if (!state.resource_uid.empty()) json["resourceUID"] = state.resource_uid;
  if (state.bootstrap_source) json["bootstrapSource"] = *state.bootstrap_source;
  if (state.inherits_accounts) json["inheritsAccounts"] = true;
  if (!state.undeclared_accounts.empty()) json["undeclaredAccounts"] = state.undeclared_accounts;
  if (state.standby) json["standby"] = true;
  if (state.follow_generation != 0) json["followGeneration"] = state.follow_generation;
  return json.dump(1);
}

absl::StatusOr<State> ReadState(std::string_view text) try {
  const Json json = Json::parse(text);
  if (const int format = json.at("format"); format > kStateFormat) {
    return absl::FailedPreconditionError(
        fmt::format("it has format {}, and this operator reads up to {}; upgrade the operator",
                    format, kStateFormat));
  }
  State state{.cluster_id = ReadId<ClusterId>(json.at("clusterID")),
              .bootstrapped = json.at("founded"),
              .image = json.at("image"),
              .domain = json.at("domain"),
              .auth = json.at("auth"),
              .config_index = LogIndex{json.at("configIndex").get<uint64_t>()},
              .next_number = json.at("nextNumber"),
              .members = ReadAll(json.at("members"), ReadMember),
              .history = ReadAll(json.at("history"), ReadOperation)};
  if (json.contains("operation")) state.operation = ReadOperation(json["operation"]);
  state.requests = ReadAll(At(json, "/requests", Json::array()), ReadRequestRecord);
  state.hibernated = At(json, "/hibernated", false);
  if (json.contains("wakingSince")) state.waking_since = ReadTime(json["wakingSince"]);
  state.backoff = ReadIfPresent(json, "/backoff", ReadBackoff).value_or(Backoff());
  const Json missing_nodes = At(json, "/missingNodes", Json::object());
  for (const auto& [node, since] : missing_nodes.items()) {
    state.missing_nodes[node] = ReadTime(since);
  }
  state.recovery = ReadIfPresent(json, "/recovery", ReadRecovery);
  state.attempts = ReadIfPresent(json, "/attempts", ReadAttempts).value_or(Attempts());
  state.retired = ReadAll(At(json, "/retired", Json::array()), ReadRetiredMember);
  state.former_ids = ReadAll(At(json, "/formerIDs", Json::array()), ReadId<ClusterId>);
  state.origin = ReadIfPresent(json, "/origin", ReadStoredOrigin);
  state.source_moved_to = At(json, "/sourceMovedTo", int64_t{0});
  state.ancestry = ReadIfPresent(json, "/ancestry", ReadStoredAncestry).value_or(Ancestry());
  state.ancestry_index = LogIndex{At(json, "/ancestryIndex", uint64_t{0})};
  state.resource_uid = TextAt(json, "/resourceUID");
  if (json.contains("bootstrapSource")) state.bootstrap_source = TextAt(json, "/bootstrapSource");
  state.inherits_accounts = At(json, "/inheritsAccounts", false);
  state.undeclared_accounts = At(json, "/undeclaredAccounts", state.undeclared_accounts);
  state.standby = At(json, "/standby", false);
  state.follow_generation = At(json, "/followGeneration", uint64_t{0});
  return state;
} catch (const std::exception& error) {
  return absl::DataLossError(
      fmt::format("it is damaged ({}); restore it, or delete it to have it rebuilt from the PVCs",
                  error.what()));
}

}  // namespace quorate::model

// The part of json.h that reads the resource.
#include <algorithm>

#include "operator/model/json.h"
#include "operator/model/json_fields.h"
#include "operator/model/request_json.h"

namespace quorate::model {
namespace {

Storage ReadStorageOfKind(StorageKind kind, const Json& json) {
  constexpr std::array kBucketFields = {"bucket", "bucket", "container", "claimName"};
  const std::string endpoint = TextAt(json, "/endpoint");
  return {.kind = kind,
          .endpoint = endpoint,
          .region = TextAt(json, "/region"),
          .account = TextAt(json, "/account"),
          .bucket = json.at(kBucketFields.at(Raw(kind))),
          .prefix = TextAt(json, "/prefix"),
          .path_style = At(json, "/pathStyle", !endpoint.empty()),
          .credentials_secret = TextAt(json, "/credentialsSecretName"),
          .ca_secret = TextAt(json, "/caSecretName"),
          .sse_algorithm = TextAt(json, "/serverSideEncryption/algorithm"),
          .sse_kms_key_id = TextAt(json, "/serverSideEncryption/kmsKeyID")};
}

// From the object that has one field of a kind.
Storage ReadStorage(const Json& parent) {
  using enum StorageKind;
  StorageKind kind = kS3;
  for (const StorageKind other : {kGcs, kAzure, kVolume}) {
    if (parent.contains(Name(other))) kind = other;
  }
  return ReadStorageOfKind(kind, parent.at(std::string(Name(kind))));
}

Backup ReadBackup(const Json& json) {
  Backup backup{ReadStorage(json), TextAt(json, "/encryptionSecretName")};
  backup.schedule = At(json, "/schedule", backup.schedule);
  backup.retention = DurationAt(json, "/retention", backup.retention);
  backup.verify_schedule = TextAt(json, "/verifySchedule");
  return backup;
}

FromArchive ReadFromArchive(const Json& json) {
  FromArchive archive{.storage = ReadStorage(json),
                      .encryption_secret = TextAt(json, "/encryptionSecretName"),
                      .point = ReadRestorePoint(json),
                      .create_if_empty = TextAt(json, "/ifEmpty") == "Create"};
  if (!TextAt(json, "/clusterID").empty()) {
    archive.cluster_id = ReadId<ClusterId>(json["clusterID"]);
  }
  return archive;
}

FromSnapshot ReadFromSnapshot(const Json& json) {
  if (json.contains("key")) return {.storage = ReadStorage(json), .path = json.at("key")};
  return {.pvc = json.at("claimName"), .path = json.at("path")};
}

FromEtcd ReadFromEtcd(const Json& json) {
  return {.endpoints = json.at("endpoints"), .secret = TextAt(json, "/secretName")};
}

Follow ReadFollow(const Json& json) {
  return {.endpoints = At(json, "/endpoints", std::vector<std::string>()),
          .secret = TextAt(json, "/secretName"),
          .storage = ReadIfPresent(json, "/archive", ReadStorage),
          .encryption_secret = TextAt(json, "/archive/encryptionSecretName")};
}

MemberConfig ReadMemberConfig(const Json& json) {
  MemberConfig config;
  config.max_request_bytes = At(json, "/maxRequestBytes", config.max_request_bytes);
  config.max_txn_ops = At(json, "/maxTxnOps", config.max_txn_ops);
  config.election_timeout = MillisecondsAt(json, "/electionTimeout", config.election_timeout);
  config.heartbeat_interval = MillisecondsAt(json, "/heartbeatInterval", config.heartbeat_interval);
  config.log_level = At(json, "/logLevel", config.log_level);
  config.extra_args = At(json, "/extraArgs", config.extra_args);
  return config;
}

std::string ReadServiceFields(const Json& service) {
  Json fields = Json::object();
  for (const char* name : {"externalTrafficPolicy", "loadBalancerClass", "loadBalancerSourceRanges",
                           "trafficDistribution"}) {
    if (service.contains(name) && !service[name].empty()) fields[name] = service[name];
  }
  return fields.dump();
}

Spec ReadSpec(const Json& json) {
  Spec spec;
  spec.replicas = At(json, "/replicas", spec.replicas);
  spec.image = TextAt(json, "/image");
  spec.paused = At(json, "/paused", spec.paused);
  spec.hibernated = At(json, "/hibernated", spec.hibernated);

  const Json size = At(json, "/storage/size", Json(spec.storage_size));
  spec.storage_size = size.is_string() ? size.get<std::string>() : size.dump();
  if (const Json name = At(json, "/storage/storageClassName", Json()); !name.is_null()) {
    spec.storage_class = name.get<std::string>();
  }
  if (TextAt(json, "/storage/whenDeleted") == "Delete") spec.when_deleted = WhenDeleted::kDelete;

  if (TextAt(json, "/placement/spread") == "Required") spec.spread = Spread::kRequired;
  spec.resources = At(json, "/resources", Json::object()).dump();
  spec.pod_template = At(json, "/podTemplate", Json::object()).dump();

  spec.service_type = At(json, "/service/type", spec.service_type);
  spec.service_annotations = At(json, "/service/annotations", spec.service_annotations);
  spec.service_labels = At(json, "/service/labels", spec.service_labels);
  spec.service_fields = ReadServiceFields(At(json, "/service", Json::object()));
  spec.node_port = At(json, "/service/nodePort", spec.node_port);
  spec.external_host = TextAt(json, "/service/externalAddress/host");
  spec.external_port = At(json, "/service/externalAddress/port", spec.external_port);
  spec.config = ReadMemberConfig(At(json, "/config", Json::object()));
  constexpr char kCompaction[] = "/maintenance/autoCompaction";
  spec.auto_compaction = TextAt(json, kCompaction) == "off"
                             ? std::chrono::seconds(0)
                             : DurationAt(json, kCompaction, spec.auto_compaction);

  if (json.contains("audit"))
    spec.audit_level = TextAt(json, "/audit/level") == "All" ? "all" : "writes";

  spec.auth = At(json, "/auth/enabled", spec.auth);
  spec.token_ttl = DurationAt(json, "/auth/tokenTTL", spec.token_ttl);
  spec.root_password = SecretKeyAt(json, "/auth/rootPasswordSecretRef");

  spec.tls = At(json, "/tls/enabled", spec.tls);
  const std::string certificates = TextAt(json, "/tls/clientCertificates");
  spec.require_client_certificates =
      spec.tls && (certificates.empty() ? !spec.auth : certificates == "Required");
  spec.certificates_follow_auth = spec.tls && certificates.empty();
  spec.extra_names = At(json, "/tls/extraNames", spec.extra_names);
  spec.ca_secret = TextAt(json, "/tls/caSecretName");
  spec.server_secret = TextAt(json, "/tls/serverSecretName");
  spec.certificate_lifetime =
      DurationAt(json, "/tls/certificateLifetime", spec.certificate_lifetime);
  spec.rotation_grace = DurationAt(json, "/tls/rotationGrace", spec.rotation_grace);

  spec.proxy_replicas = At(json, "/proxy/replicas", spec.proxy_replicas);
  spec.proxy_resources = At(json, "/proxy/resources", Json::object()).dump();

  spec.pod_monitor = At(json, "/monitoring/podMonitor", spec.pod_monitor);
  spec.pod_monitor_labels = At(json, "/monitoring/labels", spec.pod_monitor_labels);

  const Json replacement = At(json, "/recovery/memberReplacement", Json::object());
  spec.replace_members = At(replacement, "/enabled", spec.replace_members);
  spec.unreachable_for = DurationAt(replacement, "/unreachableFor", spec.unreachable_for);
  spec.backup = ReadIfPresent(json, "/backup", ReadBackup);
  spec.bootstrap = {ReadIfPresent(json, "/bootstrap/fromArchive", ReadFromArchive),
                    ReadIfPresent(json, "/bootstrap/fromSnapshot", ReadFromSnapshot),
                    ReadIfPresent(json, "/bootstrap/fromEtcd", ReadFromEtcd)};
  spec.follow = ReadIfPresent(json, "/follow", ReadFollow);
  spec.quorum_loss = ReadName<QuorumLossPolicy::kFromSurvivorThenBackup>(
      At(json, "/recovery/quorumLoss/policy", Json(Name(spec.quorum_loss))));
  return spec;
}

}  // namespace

absl::StatusOr<Cluster> ReadCluster(const Json& resource) try {
  const std::vector finalizers = At(resource, "/metadata/finalizers", std::vector<std::string>());
  return Cluster{
      .ns = TextAt(resource, "/metadata/namespace"),
      .name = TextAt(resource, "/metadata/name"),
      .uid = TextAt(resource, "/metadata/uid"),
      .generation = At(resource, "/metadata/generation", int64_t{0}),
      .deleting = !TextAt(resource, "/metadata/deletionTimestamp").empty(),
      .has_finalizer = std::ranges::count(finalizers, kFinalizer) > 0,
      .restored = At(resource, "/metadata/labels", Json::object()).contains(kRestoreLabel),
      .spec = ReadSpec(At(resource, "/spec", Json::object()))};
} catch (const std::exception& error) {
  return absl::InvalidArgumentError(fmt::format(
      "the spec cannot be read: {}; install this version's CRD and apply the spec again",
      error.what()));
}

}  // namespace quorate::model

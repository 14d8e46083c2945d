#include "operator/render/backup.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "member/common/base/hash.h"
#include "operator/model/names.h"
#include "operator/render/pod_parts.h"

namespace quorate::render {
namespace {

using namespace model;

Json& MemberContainer(Json& pod) { return pod["spec"]["containers"][0]; }

void AddFlag(const std::string& flag, const std::string& value, Json& pod) {
  if (value.empty()) return;
  AddArguments({fmt::format("--{}={}", flag, value)}, MemberContainer(pod));
}

void MountReadOnly(const std::string& name, const std::string& path, Json volume, Json& pod) {
  volume["name"] = name;
  pod["spec"]["volumes"].push_back(volume);
  MemberContainer(pod)["volumeMounts"].push_back(
      {{"name", name}, {"mountPath", path}, {"readOnly", true}});
}

// Mounts these keys of the Secret, or all if none is given, and returns the folder. A CA's Secret
// may also hold its private key.
std::string MountSecret(const std::string& volume, const std::string& secret,
                        const std::vector<std::string>& keys, Json& pod) {
  const std::string path = "/etc/quorate/" + volume;
  Json source = {{"secretName", secret}, {"optional", true}, {"defaultMode", 0440}};
  for (const std::string& key : keys) source["items"].push_back({{"key", key}, {"path", key}});
  MountReadOnly(volume, path, {{"secret", source}}, pod);
  return path;
}

// A PVC is in a pod's volumes only once, or some drivers would wait for ever.
void MountArchive(const Storage& volume, bool read_only, Json& pod) {
  if (volume.kind != StorageKind::kVolume) return;
  const std::string name = "archive-" + Hex(Checksum(volume.bucket));
  const Json claim = {{"name", name}, {"persistentVolumeClaim", {{"claimName", volume.bucket}}}};
  Json& volumes = pod["spec"]["volumes"];
  if (std::count(volumes.begin(), volumes.end(), claim) == 0) volumes.push_back(claim);
  Json& mounts = MemberContainer(pod)["volumeMounts"];
  const auto is_there = [&](const Json& mount) { return mount["mountPath"] == MountPath(volume); };
  if (std::any_of(mounts.begin(), mounts.end(), is_there)) return;
  mounts.push_back({{"name", name}, {"mountPath", MountPath(volume)}, {"readOnly", read_only}});
  if (!volume.prefix.empty()) mounts.back()["subPath"] = volume.prefix;
}

// `use` begins the names of the flags and of the volumes. Members of version 0.1 know only the
// flags for S3.
std::string FlagStart(const std::string& use, const Storage& storage) {
  return use + (storage.kind == StorageKind::kS3 ? "-s3-" : "-storage-");
}

void AddStorageFlags(const std::string& use, const Storage& storage, Json& pod) {
  const std::string start = FlagStart(use, storage);
  AddFlag(start + "endpoint", storage.endpoint, pod);
  AddFlag(start + "account", storage.account, pod);
  if (storage.kind != StorageKind::kS3) return;
  AddFlag(start + "region", storage.region, pod);
  AddFlag(start + "path-style", storage.path_style ? "true" : "false", pod);
}

void AddStorageSecrets(const std::string& use, const Storage& storage,
                       const std::string& encryption_secret, Json& pod) {
  const std::string start = FlagStart(use, storage);
  if (!storage.credentials_secret.empty()) {
    AddFlag(start + "credentials-dir",
            MountSecret(use + "-credentials", storage.credentials_secret, {}, pod), pod);
  }
  const auto add_file = [&](const std::string& flag, const char* volume, const std::string& secret,
                            const std::string& key) {
    if (secret.empty()) return;
    AddFlag(flag, MountSecret(use + volume, secret, {key}, pod) + "/" + key, pod);
  };
  add_file(start + "ca-file", "-ca", storage.ca_secret, kBucketCaKey);
  add_file(use + "-encryption-key-file", "-key", encryption_secret, kEncryptionKey);
}

// Azure's webhook gives a token only to a pod with this label.
void AskForIdentity(const Storage& storage, Json& pod) {
  if (storage.kind != StorageKind::kAzure || !storage.credentials_secret.empty()) return;
  pod["metadata"]["labels"]["azure.workload.identity/use"] = "true";
}

}  // namespace

void AddBackup(const Spec& spec, int64_t volume_bytes, Json& pod) {
  if (!spec.backup) return;
  const Backup& backup = *spec.backup;
  if (backup.storage.kind == StorageKind::kS3) {
    AddFlag("backup-s3-bucket", backup.storage.bucket, pod);
    AddFlag("backup-s3-prefix", backup.storage.prefix, pod);
  } else {
    AddFlag("backup-url", UrlOf(backup.storage), pod);
  }
  AddFlag("backup-s3-sse", backup.storage.sse_algorithm, pod);
  AddFlag("backup-s3-sse-kms-key-id", backup.storage.sse_kms_key_id, pod);
  AddFlag("backup-verify-schedule", backup.verify_schedule, pod);
  AddStorageFlags("backup", backup.storage, pod);
  AddFlag("backup-schedule", backup.schedule, pod);
  pod["metadata"]["annotations"][kScheduleAnnotation] = backup.schedule;
  AddFlag("backup-retention", FormatDuration(backup.retention), pod);
  // Compacted history that is kept for the backup counts against the database's quota.
  AddFlag("backup-backlog-bytes", std::to_string(volume_bytes / 8), pod);
  AddStorageSecrets("backup", backup.storage, backup.encryption_secret, pod);
}

void AddFollow(const Spec& spec, Json& pod) {
  if (!spec.follow) return;
  const Follow& follow = *spec.follow;
  if (spec.auth) AddFlag("follow-require-auth", "true", pod);
  if (follow.storage) {
    AddFlag("follow-archive", UrlOf(*follow.storage), pod);
    AddStorageFlags("follow", *follow.storage, pod);
    AddStorageSecrets("follow", *follow.storage, follow.encryption_secret, pod);
    return;
  }
  AddFlag("follow-endpoints", Describe(follow), pod);
  if (follow.secret.empty()) return;
  AddFlag("follow-credentials-dir",
          MountSecret("follow-credentials", follow.secret,
                      {"username", "password", "ca.crt", "tls.crt", "tls.key"}, pod),
          pod);
}

void AddArchiveAccess(const Spec& spec, Json& pod) {
  const auto& [archive, snapshot, etcd] = spec.bootstrap;
  if (archive) AskForIdentity(archive->storage, pod);
  if (snapshot && snapshot->storage) AskForIdentity(*snapshot->storage, pod);
  if (spec.backup) {
    AskForIdentity(spec.backup->storage, pod);
    MountArchive(spec.backup->storage, /*read_only=*/false, pod);
  }
  if (spec.follow && spec.follow->storage) {
    AskForIdentity(*spec.follow->storage, pod);
    MountArchive(*spec.follow->storage, /*read_only=*/true, pod);
  }
}

void AddSourcePvc(const Cluster& cluster, const State& state, Json& pod) {
  const std::string pvc = SourcePvc(cluster, state);
  if (pvc.empty()) return;
  pod["metadata"]["annotations"][kSnapshotPvcAnnotation] = pvc;
  if (const std::optional<FromArchive>& archive = cluster.spec.bootstrap.archive) {
    return MountArchive(archive->storage, /*read_only=*/true, pod);
  }
  MountReadOnly("snapshot", kSnapshotPath,
                {{"persistentVolumeClaim", {{"claimName", pvc}, {"readOnly", true}}}}, pod);
}

void MakeRetired(Json& pod) {
  Json& container = MemberContainer(pod);
  AddArguments({"--retired"}, container);
  container.erase("readinessProbe");
  container["resources"]["requests"].update({{"cpu", "0"}, {"memory", "0"}});
  // The podTemplate's labels and the anti-affinity rules would keep new members off this pod's
  // node.
  Json& labels = pod["metadata"]["labels"];
  Json ours = {{kManagerLabel, kManager}, {kRetiredLabel, "true"}};
  for (const char* key : {kClusterLabel, kClusterIdLabel, kMemberLabel, kMemberIdLabel}) {
    ours[key] = labels[key];
  }
  labels = ours;
  if (pod["spec"].contains("affinity")) pod["spec"]["affinity"].erase("podAntiAffinity");
}

}  // namespace quorate::render

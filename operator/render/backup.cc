#include "operator/render/backup.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "operator/model/names.h"
#include "operator/render/pod_parts.h"

namespace quorate::render {
namespace {

using namespace model;

Json& MemberContainer(Json& pod) { return pod["spec"]["containers"][0]; }

void AddBackupFlag(const char* flag, const std::string& value, Json& pod) {
  if (value.empty()) return;
  AddArguments({fmt::format("--backup-{}={}", flag, value)}, MemberContainer(pod));
}

void MountReadOnly(const std::string& name, const std::string& path, Json volume, Json& pod) {
  volume["name"] = name;
  pod["spec"]["volumes"].push_back(volume);
  MemberContainer(pod)["volumeMounts"].push_back(
      {{"name", name}, {"mountPath", path}, {"readOnly", true}});
}

// The flag names the file `key` of the Secret, or its folder if there is no key.
void AddBackupSecret(const char* flag, const std::string& volume, const std::string& secret,
                     const std::string& key, Json& pod) {
  if (secret.empty()) return;
  const std::string path = "/etc/quorate/" + volume;
  Json source = {{"secretName", secret}, {"optional", true}, {"defaultMode", 0440}};
  // Mount only this key, because a CA's Secret may also hold its private key.
  if (!key.empty()) source["items"].push_back({{"key", key}, {"path", key}});
  MountReadOnly(volume, path, {{"secret", source}}, pod);
  AddBackupFlag(flag, key.empty() ? path : fmt::format("{}/{}", path, key), pod);
}

}  // namespace

void AddBackup(const Spec& spec, int64_t volume_bytes, Json& pod) {
  if (!spec.backup) return;
  const Backup& backup = *spec.backup;
  const S3& s3 = backup.s3;
  AddBackupFlag("s3-endpoint", s3.endpoint, pod);
  AddBackupFlag("s3-region", s3.region, pod);
  AddBackupFlag("s3-bucket", s3.bucket, pod);
  AddBackupFlag("s3-prefix", s3.prefix, pod);
  AddBackupFlag("s3-path-style", s3.path_style ? "true" : "false", pod);
  AddBackupFlag("schedule", backup.schedule, pod);
  pod["metadata"]["annotations"][kScheduleAnnotation] = backup.schedule;
  AddBackupFlag("retention", FormatDuration(backup.retention), pod);
  // Compacted history that is kept for the backup counts against the database's quota.
  AddBackupFlag("backlog-bytes", std::to_string(volume_bytes / 8), pod);
  AddBackupSecret("s3-credentials-dir", "backup-credentials", s3.credentials_secret, "", pod);
  AddBackupSecret("s3-ca-file", "backup-ca", s3.ca_secret, kBucketCaKey, pod);
  AddBackupSecret("encryption-key-file", "backup-key", backup.encryption_secret, kEncryptionKey,
                  pod);
}

void AddSnapshotPvc(const Cluster& cluster, const State& state, Json& pod) {
  const std::string pvc = SnapshotPvc(cluster, state);
  if (pvc.empty()) return;
  MountReadOnly("snapshot", kSnapshotPath,
                {{"persistentVolumeClaim", {{"claimName", pvc}, {"readOnly", true}}}}, pod);
  pod["metadata"]["annotations"][kSnapshotPvcAnnotation] = pvc;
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

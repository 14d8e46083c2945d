#include "operator/render/backup.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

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

// `use` begins the names of the flags and of the volumes.
void AddBucketFlags(const std::string& use, const S3& s3, Json& pod) {
  AddFlag(use + "-s3-endpoint", s3.endpoint, pod);
  AddFlag(use + "-s3-region", s3.region, pod);
  AddFlag(use + "-s3-path-style", s3.path_style ? "true" : "false", pod);
}

void AddBucketSecrets(const std::string& use, const S3& s3, const std::string& encryption_secret,
                      Json& pod) {
  if (!s3.credentials_secret.empty()) {
    AddFlag(use + "-s3-credentials-dir",
            MountSecret(use + "-credentials", s3.credentials_secret, {}, pod), pod);
  }
  const auto add_file = [&](const char* flag, const char* volume, const std::string& secret,
                            const std::string& key) {
    if (secret.empty()) return;
    AddFlag(use + flag, MountSecret(use + volume, secret, {key}, pod) + "/" + key, pod);
  };
  add_file("-s3-ca-file", "-ca", s3.ca_secret, kBucketCaKey);
  add_file("-encryption-key-file", "-key", encryption_secret, kEncryptionKey);
}

}  // namespace

void AddBackup(const Spec& spec, int64_t volume_bytes, Json& pod) {
  if (!spec.backup) return;
  const Backup& backup = *spec.backup;
  AddFlag("backup-s3-bucket", backup.s3.bucket, pod);
  AddFlag("backup-s3-prefix", backup.s3.prefix, pod);
  AddBucketFlags("backup", backup.s3, pod);
  AddFlag("backup-schedule", backup.schedule, pod);
  pod["metadata"]["annotations"][kScheduleAnnotation] = backup.schedule;
  AddFlag("backup-retention", FormatDuration(backup.retention), pod);
  // Compacted history that is kept for the backup counts against the database's quota.
  AddFlag("backup-backlog-bytes", std::to_string(volume_bytes / 8), pod);
  AddBucketSecrets("backup", backup.s3, backup.encryption_secret, pod);
}

void AddFollow(const Spec& spec, Json& pod) {
  if (!spec.follow) return;
  const Follow& follow = *spec.follow;
  if (spec.auth) AddFlag("follow-require-auth", "true", pod);
  if (follow.s3) {
    AddFlag("follow-archive", fmt::format("s3://{}/{}", follow.s3->bucket, follow.s3->prefix), pod);
    AddBucketFlags("follow", *follow.s3, pod);
    AddBucketSecrets("follow", *follow.s3, follow.encryption_secret, pod);
    return;
  }
  AddFlag("follow-endpoints", Describe(follow), pod);
  if (follow.secret.empty()) return;
  AddFlag("follow-credentials-dir",
          MountSecret("follow-credentials", follow.secret,
                      {"username", "password", "ca.crt", "tls.crt", "tls.key"}, pod),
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

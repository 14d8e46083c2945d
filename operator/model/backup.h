// Where a cluster's data is backed up to, and where it first comes from. Secrets appear by name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/model/archive.h"
#include "operator/model/request.h"

namespace quorate::model {

enum class StorageKind { kS3, kGcs, kAzure, kVolume };

// The field of the spec.
std::string_view Name(StorageKind kind);

struct Storage {
  StorageKind kind = StorageKind::kS3;
  std::string endpoint;  // Empty for the provider's own.
  std::string region;
  std::string account;
  std::string bucket;  // Or the container, or the PVC.
  std::string prefix;
  bool path_style = false;
  std::string credentials_secret;
  std::string ca_secret;
  std::string sse_algorithm;
  std::string sse_kms_key_id;

  bool operator==(const Storage&) const = default;
};

struct Backup {
  Storage storage;
  std::string encryption_secret;
  std::string schedule = "0 */6 * * *";
  std::chrono::seconds retention = std::chrono::hours(168);
  std::string verify_schedule;  // Empty for never.

  bool operator==(const Backup&) const = default;
};

struct FromArchive {
  Storage storage;
  std::string encryption_secret;
  RestorePoint point;
  ClusterId cluster_id{};  // Zero if it names none.
  bool create_if_empty = false;
  Ancestry ancestry;  // Set when a cluster reads its own archive.

  bool operator==(const FromArchive&) const = default;
};

// The snapshot file is in a bucket or on a PVC.
struct FromSnapshot {
  std::optional<Storage> storage;
  std::string pvc;
  std::string path;  // Under the prefix, or on the PVC.

  bool operator==(const FromSnapshot&) const = default;
};

struct FromEtcd {
  std::vector<std::string> endpoints;
  std::string secret;

  bool operator==(const FromEtcd&) const = default;
};

// At most one is set.
struct Bootstrap {
  std::optional<FromArchive> archive;
  std::optional<FromSnapshot> snapshot;
  std::optional<FromEtcd> etcd;

  bool operator==(const Bootstrap&) const = default;
};

enum class QuorumLossPolicy { kManual, kFromSurvivor, kFromSurvivorThenBackup };

std::string_view Name(QuorumLossPolicy policy);

// Where pods mount a PVC's folder.
std::string MountPath(const Storage& volume);
// As members take it.
std::string UrlOf(const Storage& storage);
// Such as "s3://bucket/prefix at https://s3.example.com".
std::string Describe(const Storage& storage);

// The exact data that `bootstrap` names, such as "s3://bucket/prefix, revision 7". Empty if it
// names no source, or only an archive's newest point. States and PVCs store this text, and it is
// compared with the spec's later, so its form must never change.
std::string NamedSource(const Bootstrap& bootstrap);

}  // namespace quorate::model

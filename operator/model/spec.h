// The spec of a QuorateCluster. The defaults here are those of the CRD.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/model/backup.h"
#include "operator/model/follow.h"

namespace quorate::model {

enum class WhenDeleted { kRetain, kDelete };
enum class Spread { kPreferred, kRequired };

struct SecretKey {
  std::string name;
  std::string key;

  bool operator==(const SecretKey&) const = default;
};

// spec.config: the members' own settings.
struct MemberConfig {
  int64_t max_request_bytes = 1572864;
  int64_t max_txn_ops = 128;
  std::chrono::milliseconds election_timeout{1000};
  std::chrono::milliseconds heartbeat_interval{100};
  std::string log_level = "info";
  std::vector<std::string> extra_args;

  bool operator==(const MemberConfig&) const = default;
};

struct Spec {
  int replicas = 3;
  std::string image;
  bool paused = false;
  bool hibernated = false;

  std::string storage_size = "10Gi";
  std::optional<std::string> storage_class;
  WhenDeleted when_deleted = WhenDeleted::kRetain;

  Spread spread = Spread::kPreferred;
  // Two JSON objects that only pass through to the pod.
  std::string resources = "{}";
  std::string pod_template = "{}";

  std::string service_type = "ClusterIP";
  std::map<std::string, std::string> service_annotations;
  std::map<std::string, std::string> service_labels;
  std::string service_fields = "{}";  // JSON that goes into the Service's spec as it is.
  int node_port = 0;                  // Zero lets Kubernetes choose.
  std::string external_host;  // How clients outside Kubernetes reach the Service, if they do.
  int external_port = 2379;

  MemberConfig config;
  std::chrono::seconds auto_compaction = std::chrono::hours(1);  // Zero is off.

  std::string audit_level;  // As the members' flag takes it. Empty is off.

  bool auth = true;
  std::chrono::seconds token_ttl = std::chrono::minutes(5);
  std::optional<SecretKey> root_password;

  bool tls = true;
  bool require_client_certificates = false;
  bool certificates_follow_auth = false;  // The spec does not say whether they are required.
  std::vector<std::string> extra_names;
  std::string ca_secret;
  std::string server_secret;
  std::chrono::seconds certificate_lifetime = std::chrono::days(90);
  std::chrono::seconds rotation_grace = std::chrono::minutes(2);

  bool pod_monitor = false;
  std::map<std::string, std::string> pod_monitor_labels;

  bool replace_members = true;
  std::chrono::seconds unreachable_for = std::chrono::minutes(5);
  QuorumLossPolicy quorum_loss = QuorumLossPolicy::kManual;

  std::optional<Backup> backup;
  Bootstrap bootstrap;
  std::optional<Follow> follow;

  int proxy_replicas = 0;
  std::string proxy_resources = "{}";

  bool operator==(const Spec&) const = default;
};

// The cluster is bootstrapped from the archive that it also writes to, or from an archive while it
// has no spec.backup.
inline bool BootstrapsFromOwnArchive(const Spec& spec) {
  const std::optional<FromArchive>& archive = spec.bootstrap.archive;
  return archive && (!spec.backup || Describe(archive->storage) == Describe(spec.backup->storage));
}

struct Cluster {
  std::string ns;
  std::string name;
  std::string uid;
  int64_t generation = 0;
  bool deleting = false;
  bool has_finalizer = false;
  bool restored = false;  // Velero made the resource from a backup.
  Spec spec;
  // The operator's own setting: Secrets for pulling the image. A change of it restarts no pod.
  std::vector<std::string> pull_secrets;

  bool operator==(const Cluster&) const = default;
};

}  // namespace quorate::model

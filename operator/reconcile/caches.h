#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "operator/kube/cache.h"
#include "operator/model/names.h"

namespace quorate::reconcile {

using kube::Json;

inline constexpr kube::Kind kCluster{model::kApiVersion, model::kClusterKind, "quorateclusters"};
inline constexpr kube::Kind kOperation{model::kApiVersion, "QuorateOperation", "quorateoperations"};
inline constexpr kube::Kind kBackup{model::kApiVersion, "QuorateBackup", "quoratebackups"};
inline constexpr kube::Kind kUser{model::kApiVersion, model::kUserKind, "quorateusers"};
inline constexpr kube::Kind kRole{model::kApiVersion, "QuorateRole", "quorateroles"};

// The kinds that users make, and that name their cluster in spec.cluster.
inline constexpr kube::Kind kAttached[] = {kOperation, kBackup, kUser, kRole};

// The kinds that the operator makes for a cluster, and that carry its labels.
inline constexpr kube::Kind kParts[] = {
    kube::kConfigMap,        kube::kPod,        kube::kPvc,       kube::kSecret, kube::kService,
    kube::kDisruptionBudget, kube::kPodMonitor, kube::kDeployment};

// Whether `object` carries the labels of the cluster with this name.
bool BelongsTo(const Json& object, const std::string& cluster);

// Watched copies of all that the operator reads, shared by all clusters. Of pods, claims, Secrets
// and the like, it holds only those with the operator's label. Any thread may read it.
class Caches {
 public:
  // They run on a cache's thread, and must not block.
  struct Listeners {
    std::function<void(const kube::Key& cluster)> part_changed;  // Or the resource itself.
    std::function<void()> clusters_changed;                      // One came or went.
    std::function<void()> nodes_changed;
  };

  // It watches only the namespace `ns`, unless that is empty.
  Caches(const kube::Client& client, Listeners listeners, const std::string& ns = "");

  // False if `stop` came first.
  bool WaitUntilSynced(const std::stop_token& stop) const;

  // An object's group is the name of the cluster that it is for.
  const kube::Cache& Of(const kube::Kind& kind) const;
  // By the kind's plural.
  const std::map<std::string_view, kube::Cache>& all() const { return caches_; }

  // How many zones the nodes are in.
  int CountZones() const;
  // How often a node has changed. It is counted after the cache shows it, and before listeners
  // hear.
  int64_t node_changes() const { return node_changes_; }

 private:
  const Listeners listeners_;
  std::atomic<int64_t> node_changes_ = 0;
  mutable std::mutex zones_mutex_;
  mutable std::optional<int> zones_;  // Empty after a node has changed.
  std::map<std::string_view, kube::Cache> caches_;
};

}  // namespace quorate::reconcile

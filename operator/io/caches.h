#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "operator/kube/cache.h"
#include "operator/resources/kinds.h"

namespace quorate::io {

// The watch caches of every kind that the operator reads, shared by all clusters. Of pods, PVCs,
// Secrets and the like, they hold only the objects with the operator's label. Any thread may read
// them.
class Caches {
 public:
  // Listeners run on a cache's thread, and must not block.
  struct Listeners {
    std::function<void(const kube::Key& cluster)> object_changed;  // Also for the QuorateCluster.
    std::function<void()> clusters_changed;                        // One was created or deleted.
    std::function<void()> nodes_changed;
  };

  // Watches only the namespace `ns`, unless that is empty.
  Caches(const kube::Client& client, Listeners listeners, const std::string& ns = "");

  // False if `stop` came first.
  bool WaitUntilSynced(const std::stop_token& stop) const;

  // An object's group is the name of the cluster that it is for.
  const kube::Cache& Of(const kube::Kind& kind) const;
  // By the kind's plural.
  const std::map<std::string_view, kube::Cache>& all() const { return caches_; }

  // How many zones the nodes are in.
  int CountZones() const;
  // The number of changes to nodes. A change is counted after the cache shows it, and before the
  // listener is called.
  int64_t node_changes() const { return node_changes_; }

 private:
  const Listeners listeners_;
  std::atomic<int64_t> node_changes_ = 0;
  mutable std::mutex zones_mutex_;
  mutable std::optional<int> zones_;  // Empty after a node has changed.
  std::map<std::string_view, kube::Cache> caches_;
};

}  // namespace quorate::io

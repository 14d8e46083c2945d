#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/io/caches.h"
#include "operator/io/object_client.h"

namespace quorate::observe {

// Reads nodes, PersistentVolumes and StorageClasses for one observation. The lister remembers what
// was read, so that HaveChanged can tell later whether any of those objects has changed.
class ClusterScopedLister {
 public:
  // With `live`, a node that is asked for by name or label comes from the API server.
  explicit ClusterScopedLister(const io::Caches& caches, const io::ObjectClient* live = nullptr)
      : caches_(&caches), live_(live) {}

  // Null if there is none.
  kube::Object Find(const kube::Kind& kind, const std::string& name);
  std::vector<kube::Object> AllNodes();
  std::vector<kube::Object> NodesWithLabel(const std::string& key, const std::string& value);
  int CountZones();

  // The first failure of a live read. After a failure, no result may be used.
  const absl::Status& status() const { return status_; }

  bool HaveChanged() const;

 private:
  const io::Caches* caches_;
  const io::ObjectClient* live_;
  absl::Status status_;
  std::map<std::pair<const kube::Cache*, std::string>, kube::CacheEntryPtr> found_;
  std::optional<int64_t> node_changes_;
  std::optional<int> zones_;
};

}  // namespace quorate::observe

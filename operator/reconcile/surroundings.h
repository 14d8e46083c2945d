#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/reconcile/caches.h"
#include "operator/reconcile/store.h"

namespace quorate::reconcile {

// One observation's way to what belongs to no cluster: nodes, volumes and storage classes. It notes
// what it is asked, so that it can tell later whether any answer would now be another.
class Surroundings {
 public:
  // With `live`, a node that is asked for by name or label comes from the API server.
  explicit Surroundings(const Caches& caches, const Store* live = nullptr)
      : caches_(&caches), live_(live) {}

  // Null if there is none.
  kube::Object Find(const kube::Kind& kind, const std::string& name);
  std::vector<kube::Object> AllNodes();
  std::vector<kube::Object> NodesWithLabel(const std::string& key, const std::string& value);
  int CountZones();

  // The first failure of a live read. No answer may be used after one.
  const absl::Status& status() const { return status_; }

  bool HaveChanged() const;

 private:
  const Caches* caches_;
  const Store* live_;
  absl::Status status_;
  std::map<std::pair<const kube::Cache*, std::string>, kube::CacheEntryPtr> found_;
  std::optional<int64_t> node_changes_;
  std::optional<int> zones_;
};

}  // namespace quorate::reconcile

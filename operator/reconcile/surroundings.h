#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/reconcile/caches.h"

namespace quorate::reconcile {

// One observation's way to what belongs to no cluster: nodes, volumes and storage classes. It notes
// what it is asked, so that it can tell later whether any answer would now be another.
class Surroundings {
 public:
  explicit Surroundings(const Caches& caches) : caches_(&caches) {}

  // Null if there is none.
  kube::Object Find(const kube::Kind& kind, const std::string& name);
  std::vector<kube::Object> AllNodes();
  int CountZones();

  bool HaveChanged() const;

 private:
  const Caches* caches_;
  std::map<std::pair<const kube::Cache*, std::string>, kube::Held> found_;
  std::optional<int64_t> node_changes_;
  std::optional<int> zones_;
};

}  // namespace quorate::reconcile

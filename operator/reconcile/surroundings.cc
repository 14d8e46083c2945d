#include "operator/reconcile/surroundings.h"

#include <algorithm>

namespace quorate::reconcile {

kube::Object Surroundings::Find(const kube::Kind& kind, const std::string& name) {
  const kube::Cache& cache = caches_->Of(kind);
  return kube::Read(found_.try_emplace({&cache, name}, cache.FindHeld({"", name})).first->second);
}

std::vector<kube::Object> Surroundings::AllNodes() {
  // Counted first, so that a change in between is taken for news.
  if (!node_changes_) node_changes_ = caches_->node_changes();
  return caches_->Of(kube::kNode).All();
}

int Surroundings::CountZones() {
  if (!zones_) zones_ = caches_->CountZones();
  return *zones_;
}

bool Surroundings::HaveChanged() const {
  if (node_changes_ && *node_changes_ != caches_->node_changes()) return true;
  if (zones_ && *zones_ != caches_->CountZones()) return true;
  return std::ranges::any_of(found_, [](const auto& entry) {
    const auto& [cache, name] = entry.first;
    return cache->FindHeld({"", name}) != entry.second;
  });
}

}  // namespace quorate::reconcile

#include "operator/observe/cluster_scoped_lister.h"

#include <algorithm>

#include "operator/resources/fields.h"

namespace quorate::observe {

using namespace resources;

kube::Object ClusterScopedLister::Find(const kube::Kind& kind, const std::string& name) {
  const kube::Cache& cache = caches_->Of(kind);
  const auto held = found_.try_emplace({&cache, name}, cache.FindEntry({"", name})).first;
  if (live_ == nullptr || kind.plural != kube::kNode.plural || name.empty()) {
    return kube::Read(held->second);
  }
  absl::StatusOr<Json> node = live_->Get(kind, name);
  if (node.ok()) return std::make_shared<const Json>(*std::move(node));
  if (!absl::IsNotFound(node.status())) status_.Update(node.status());
  return nullptr;
}

std::vector<kube::Object> ClusterScopedLister::NodesWithLabel(const std::string& key,
                                                              const std::string& value) {
  std::vector<kube::Object> nodes = AllNodes();
  if (live_ == nullptr) {
    std::erase_if(nodes, [&](const kube::Object& node) { return Label(*node, key) != value; });
    return nodes;
  }
  const absl::StatusOr<kube::Listing> listing = live_->ListNodes(key + "=" + value);
  status_.Update(listing.status());
  return listing.ok() ? listing->items : std::vector<kube::Object>();
}

std::vector<kube::Object> ClusterScopedLister::AllNodes() {
  // Read the count first, so that HaveChanged reports a change between these two lines.
  if (!node_changes_) node_changes_ = caches_->node_changes();
  return caches_->Of(kube::kNode).All();
}

int ClusterScopedLister::CountZones() {
  if (!zones_) zones_ = caches_->CountZones();
  return *zones_;
}

bool ClusterScopedLister::HaveChanged() const {
  if (node_changes_ && *node_changes_ != caches_->node_changes()) return true;
  if (zones_ && *zones_ != caches_->CountZones()) return true;
  return std::ranges::any_of(found_, [](const auto& entry) {
    const auto& [cache, name] = entry.first;
    return cache->FindEntry({"", name}) != entry.second;
  });
}

}  // namespace quorate::observe

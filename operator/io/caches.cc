#include "operator/io/caches.h"

#include <set>

#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::io {
namespace {

using namespace resources;
using Trim = std::function<void(Json&)>;

Trim KeepOnly(std::vector<const char*> pointers) {
  pointers.insert(pointers.end(), {"/metadata/name", "/metadata/resourceVersion"});
  return [pointers](Json& object) {
    Json kept;
    for (const char* pointer : pointers) {
      const Json& value = At(object, pointer);
      if (!value.is_null()) kept[Json::json_pointer(pointer)] = value;
    }
    object = std::move(kept);
  };
}

void TrimPod(Json& pod) {
  const Json container = {{"name", model::kMemberContainer}, {"image", MemberImage(pod)}};
  KeepOnly({"/metadata", "/spec/nodeName", "/status"})(pod);
  pod["spec"]["containers"].push_back(container);
}

// Drops the heartbeats, so that a cached node changes only when something that we read changes.
void TrimNode(Json& node) {
  const Json ready = {{"type", "Ready"}, {"status", IsTrue(node, "Ready") ? "True" : "False"}};
  KeepOnly({"/metadata/labels", "/spec/taints", "/spec/unschedulable"})(node);
  node["status"]["conditions"].push_back(ready);
}

}  // namespace

Caches::Caches(const kube::Client& client, Listeners listeners, const std::string& ns)
    : listeners_(std::move(listeners)) {
  const auto watch = [&](const kube::Kind& kind, kube::CacheOptions options) {
    if (kind.namespaced) options.selection.ns = ns;
    // Nodes stay unpacked, because a pass may read all of them.
    options.compressed = kind.plural != kube::kNode.plural;
    options.group_of = [kind](const Json& object) {
      return kind.api_version == model::kApiVersion ? TextAt(object, "/spec/cluster")
                                                    : Label(object, model::kClusterLabel);
    };
    caches_.try_emplace(kind.plural, client, kind, std::move(options));
  };
  const auto resource_changed = [this](const kube::Object& before, const kube::Object& after) {
    const bool edited = before && after && kube::UidOf(*before) == kube::UidOf(*after);
    edited ? listeners_.object_changed(kube::KeyOf(*after)) : listeners_.clusters_changed();
  };
  const auto object_changed = [this](const kube::Object& before, const kube::Object& after) {
    const Json& part = after ? *after : *before;
    listeners_.object_changed({kube::KeyOf(part).ns, Label(part, model::kClusterLabel)});
  };
  const auto dependent_changed = [this](const kube::Object& before, const kube::Object& after) {
    const Json& dependent = after ? *after : *before;
    listeners_.object_changed({kube::KeyOf(dependent).ns, TextAt(dependent, "/spec/cluster")});
  };
  const auto node_changed = [this](const kube::Object&, const kube::Object&) {
    {
      const std::lock_guard lock(zones_mutex_);
      zones_.reset();
    }
    ++node_changes_;
    listeners_.nodes_changed();
  };

  const kube::Selection ours{.labels = fmt::format("{}={}", model::kManagerLabel, model::kManager)};
  watch(kCluster, {.on_change = resource_changed});
  for (const kube::Kind& kind : kDependentKinds) watch(kind, {.on_change = dependent_changed});
  for (const kube::Kind& kind : kOwnedKinds) {
    watch(kind, {ours, kind.plural == kube::kPod.plural ? Trim(TrimPod) : Trim(), object_changed});
  }
  watch(kube::kNode, {.trim = TrimNode, .on_change = node_changed});
  watch(kube::kVolume, {.trim = KeepOnly({"/spec/nodeAffinity"})});
  watch(kube::kStorageClass, {.trim = KeepOnly({"/allowVolumeExpansion"})});
}

bool Caches::WaitUntilSynced(const std::stop_token& stop) const {
  return std::ranges::all_of(caches_,
                             [&](const auto& cache) { return cache.second.WaitUntilSynced(stop); });
}

const kube::Cache& Caches::Of(const kube::Kind& kind) const { return caches_.at(kind.plural); }

int Caches::CountZones() const {
  const std::lock_guard lock(zones_mutex_);
  if (!zones_) {
    std::set<std::string> zones;
    for (const kube::Object& node : Of(kube::kNode).All()) {
      zones.insert(Label(*node, model::kZoneLabel));
    }
    zones.erase("");
    zones_ = std::ssize(zones);
  }
  return *zones_;
}

}  // namespace quorate::io

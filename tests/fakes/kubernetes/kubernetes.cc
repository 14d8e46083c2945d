// What Kubernetes does by itself, and what people do to it.
#include "tests/fakes/kubernetes/kubernetes.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

#include "operator/model/names.h"

namespace quorate::kubernetes {

Kubernetes::Kubernetes(int nodes) {
  kube.default_image = "quorate:1";
  kube.domain = "cluster.local";
  kube.cluster = {.ns = "default", .name = "demo", .uid = NewUid()};
  resource_ = std::make_shared<const Json>(Json{{"metadata", {{"name", kube.cluster.name}}}});
  kube.zones = nodes;
  for (int i = 1; i <= nodes; ++i) {
    kube.nodes[fmt::format("node{}", i)] = {.zone = fmt::format("zone{}", i), .ready = true};
  }
}

bool Kubernetes::IsUp(const std::string& node) const {
  return kube.nodes.contains(node) && kube.nodes.at(node).ready;
}

void Kubernetes::FillAllNodes() {
  for (const auto& [name, node] : kube.nodes) full_nodes.insert(name);
}

bool Kubernetes::Evict(const std::string& member) {
  const auto counts = [](const auto& entry) {
    const Pod& pod = entry.second;
    return pod.role == Role::kVoter && pod.ready && !pod.terminating;
  };
  const auto pod = kube.pods.find(member);
  if (kube.budget && counts(*pod) &&
      std::ranges::count_if(kube.pods, counts) <= kube.budget->min_available) {
    return false;
  }
  pod->second.terminating = true;
  return true;
}

ByName<std::string> Kubernetes::PodUids() const {
  ByName<std::string> uids;
  for (const auto& [name, pod] : kube.pods) uids[name] = pod.uid;
  return uids;
}

void Kubernetes::ReplaceState(std::optional<State> state) {
  kube.state_uid = state ? NewUid() : "";
  kube.state = std::move(state);
  ++state_version_;
}

// The node with the fewest members of other slots.
std::string Kubernetes::Schedule(const std::string& member) const {
  const Pvc& pvc = kube.pvcs.at(member);
  const Placement& placement = placements_.at(member);
  const bool strict = kube.cluster.spec.spread == Spread::kRequired && !placement.pinned;
  std::multimap<int, std::string> candidates;
  for (const auto& [node, info] : kube.nodes) {
    bool fits = info.ready && !full_nodes.contains(node) &&
                (info.drain.empty() || (placement.despite_cordon && info.drain == "is cordoned")) &&
                (pvc.local_node.empty() || pvc.local_node == node) &&
                (placement.only_nodes.empty() || placement.only_nodes.contains(node)) &&
                !placement.reserved_nodes.contains(node) &&
                !placement.avoided_zones.contains(info.zone);
    int others = 0;
    for (const auto& [name, pod] : kube.pods) {
      const Pvc* other = Find(kube.pvcs, name);
      if (pod.node != node || other == nullptr || other->slot == pvc.slot) continue;
      ++others;
      if (strict && !placements_.at(name).pinned) fits = false;
    }
    if (fits) candidates.emplace(others, node);
  }
  return candidates.empty() ? "" : candidates.begin()->second;
}

void Kubernetes::RunPod(const std::string& name, Pod& pod, ControllerResult& result) {
  const auto pvc = kube.pvcs.find(name);
  if (pvc == kube.pvcs.end()) return;
  if (pod.node.empty() && !pvc->second.terminating) {
    pod.node = Schedule(name);
    pod.problem = pod.node.empty() ? "its pod cannot be scheduled: no node fits" : "";
    if (!pod.node.empty() && !std::exchange(pvc->second.bound, true)) {
      if (local_volumes) pvc->second.local_node = pod.node;
      result.new_volumes.push_back(name);
    }
  }
  if (!IsUp(pod.node) || pod.finished || pvc->second.volume_gone) return;
  if (broken_images.contains(pod.image)) {
    pod.problem = "its pod is in ImagePullBackOff";
    return;
  }
  result.running.insert(name);
}

void Kubernetes::CollectGarbage(ControllerResult& result) {
  std::erase_if(kube.pods, [&](const auto& entry) {
    const auto& [name, pod] = entry;
    if (lingering.contains(name)) return false;
    if (pod.node.empty() || IsUp(pod.node)) return pod.terminating;
    return !kube.nodes.contains(pod.node);
  });
  std::erase_if(kube.pvcs, [&](const auto& entry) {
    const auto& [name, pvc] = entry;
    const Pod* pod = Find(kube.pods, name);
    const bool gone = pvc.terminating && (pod == nullptr || pod->node.empty());
    if (gone) result.deleted_volumes.push_back(name);
    return gone;
  });
}

Kubernetes::ControllerResult Kubernetes::RunControllers() {
  ControllerResult result;
  CollectGarbage(result);
  for (auto& [name, pvc] : kube.pvcs) {
    if (volumes_grow) pvc.capacity = std::max(pvc.capacity, pvc.requested);
  }
  for (auto& [name, pod] : kube.pods) RunPod(name, pod, result);
  return result;
}

void Kubernetes::CompareWithSpec(Observed& observed) const {
  const std::string pod_settings = PodSettings(observed.cluster.spec);
  for (auto& [name, pod] : observed.pods) {
    const std::string* made_from = Find(pod_settings_, pod.uid);
    pod.outdated = made_from != nullptr && *made_from != pod_settings;
  }
  const std::string pvc_settings = PvcSettings(observed.cluster.spec);
  for (auto& [name, pvc] : observed.pvcs) {
    const std::string* made_for = Find(pvc_settings_, pvc.uid);
    pvc.outdated = made_for != nullptr && *made_for != pvc_settings;
  }
}

bool Kubernetes::Observation::HasSameObjects(const Observation& other) const {
  const auto objects = [](const Observation& observation) {
    const Observed& o = observation.observed;
    return std::tie(observation.state_version, observation.budget_version, observation.resource,
                    o.default_image, o.domain, o.cluster, o.state, o.state_uid, o.state_error,
                    o.requests, o.backups, o.taken_backups, o.pods, o.pvcs, o.pod_monitor,
                    o.proxies, o.secrets, o.services, o.budget, o.security, o.nodes, o.zones,
                    o.eligible_nodes, o.source);
  };
  return objects(*this) == objects(other);
}

Kubernetes::Observation Kubernetes::ReadKubernetes() const {
  Observation observation{kube, state_version_, budget_version_, resource_};
  Observed& observed = observation.observed;
  CompareWithSpec(observed);
  for (auto& [name, pvc] : observed.pvcs) {
    pvc.expandable = expandable_classes.contains(pvc.storage_class);
  }
  for (const auto& [name, node] : kube.nodes) {
    if (node.ready && node.drain.empty()) observed.eligible_nodes[name] = node.zone;
  }
  return observation;
}

}  // namespace quorate::kubernetes

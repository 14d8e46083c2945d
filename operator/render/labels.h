// The metadata that marks an object as one cluster's.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "operator/model/observed.h"

namespace quorate::render {

using Json = nlohmann::json;

// The name, namespace and labels of an object that outlives the QuorateCluster. Nothing is copied
// from the QuorateCluster's own metadata, because that could make a tool such as Argo CD prune the
// object.
Json UnownedMetadata(const model::Cluster& cluster, const model::State& state,
                     const std::string& name);

// The same for an object that Kubernetes deletes with the resource.
Json OwnedMetadata(const model::Cluster& cluster, const model::State& state,
                   const std::string& name);

Json OwnerReferences(const model::Cluster& cluster);

// The labels that select all of a cluster's pods.
Json ClusterLabels(const model::Cluster& cluster, const model::State& state);

// The additional labels of a member's pod and PVC. The state can be rebuilt from them.
Json MemberLabels(const model::Member& member);

// Null for no role.
Json RoleLabel(model::Role role);

}  // namespace quorate::render

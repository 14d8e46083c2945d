// The kinds of Kubernetes objects that make up a cluster.
#pragma once

#include <string>

#include "operator/kube/kinds.h"
#include "operator/model/names.h"

namespace quorate::resources {

inline constexpr kube::Kind kCluster{model::kApiVersion, model::kClusterKind, "quorateclusters"};
inline constexpr kube::Kind kOperation{model::kApiVersion, "QuorateOperation", "quorateoperations"};
inline constexpr kube::Kind kBackup{model::kApiVersion, "QuorateBackup", "quoratebackups"};
inline constexpr kube::Kind kUser{model::kApiVersion, model::kUserKind, "quorateusers"};
inline constexpr kube::Kind kRole{model::kApiVersion, "QuorateRole", "quorateroles"};
inline constexpr kube::Kind kQuota{model::kApiVersion, "QuorateQuota", "quoratequotas"};

// The kinds that users create, and that name their cluster in spec.cluster.
inline constexpr kube::Kind kDependentKinds[] = {kOperation, kBackup, kUser, kRole, kQuota};

// The kinds that the operator creates for a cluster, and that carry the cluster's labels.
inline constexpr kube::Kind kOwnedKinds[] = {
    kube::kConfigMap,        kube::kPod,        kube::kPvc,       kube::kSecret, kube::kService,
    kube::kDisruptionBudget, kube::kPodMonitor, kube::kDeployment};

// Whether `object` carries the labels of the cluster with this name.
bool BelongsTo(const kube::Json& object, const std::string& cluster);

// Empty if the pod has no member container. A webhook may have put a sidecar first.
std::string MemberImage(const kube::Json& pod);

}  // namespace quorate::resources

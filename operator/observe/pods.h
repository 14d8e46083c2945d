// Reads a member's pod.
#pragma once

#include "operator/kube/kinds.h"
#include "operator/model/observed.h"

namespace quorate::observe {

// A pod of an earlier resource of the same name counts as terminating: Kubernetes will delete it.
model::Pod ReadPod(const kube::Json& pod, const model::Cluster& cluster);

// The scheduler would only say that the pod's PVC is not bound.
void BlameStorageClass(const model::Pvc& pvc, model::Pod& pod);

}  // namespace quorate::observe

// What a member's pod says.
#pragma once

#include "operator/kube/kinds.h"
#include "operator/model/observed.h"

namespace quorate::reconcile {

// A pod of an earlier resource of the same name counts as terminating: Kubernetes will delete it.
model::Pod ReadPod(const kube::Json& pod, const model::Cluster& cluster);

// Empty if the pod has no member's container. A webhook may have put a sidecar first.
std::string MemberImage(const kube::Json& pod);

}  // namespace quorate::reconcile

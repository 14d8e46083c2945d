// What a node means for a cluster's pods. `pod_template` is spec.podTemplate.
#pragma once

#include "operator/kube/kinds.h"
#include "operator/model/observed.h"

namespace quorate::observe {

// A drain is ignored if the pods tolerate its taint: a member that was moved could be scheduled
// there again.
model::Node ReadNode(const kube::Json& node, const kube::Json& pod_template);

// The node is ready, and neither its taints nor its labels keep the pods away. The node may still
// be full.
bool IsSchedulable(const kube::Json& node, const kube::Json& pod_template);

}  // namespace quorate::observe

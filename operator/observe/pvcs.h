// Reads a member's PVC, with its PersistentVolume and its StorageClass.
#pragma once

#include "operator/model/observed.h"
#include "operator/observe/cluster_scoped_lister.h"

namespace quorate::observe {

model::Pvc ReadPvc(const kube::Json& json, const model::Spec& spec, ClusterScopedLister& lister);

}  // namespace quorate::observe

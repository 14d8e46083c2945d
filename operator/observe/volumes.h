// Which nodes can reach a PersistentVolume, by its node affinity.
#pragma once

#include <string>

#include "operator/observe/cluster_scoped_lister.h"

namespace quorate::observe {

// The only node that can ever reach the volume. That node may no longer exist. Empty if other nodes
// might reach the volume: a zone does not count as a node, even while the zone has only one node.
std::string LocalNode(const kube::Json& volume, ClusterScopedLister& lister);

// Whether the volume's node affinity names exactly one zone.
bool IsZonal(const kube::Json& volume);

}  // namespace quorate::observe

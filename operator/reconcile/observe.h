// Turns Kubernetes objects into the plain facts that Plan reads.
#pragma once

#include <memory>

#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// Fills in all that comes from Kubernetes, but for what ObserveSecurity adds. The snapshot must
// hold the resource with this name. With `live`, the members' nodes are not taken from the cache.
absl::StatusOr<std::unique_ptr<View>> Observe(Snapshot snapshot, const std::string& name,
                                              const Caches& caches, const Store* live);

}  // namespace quorate::reconcile

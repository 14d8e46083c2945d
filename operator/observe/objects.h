// Turns Kubernetes objects into the plain values that Plan reads.
#pragma once

#include <memory>

#include "operator/observe/view.h"

namespace quorate::observe {

// Fills in everything that comes from Kubernetes, except what ObserveSecurity adds. `objects` must
// hold the resource with this name. With `live`, the members' nodes are read from the API server.
absl::StatusOr<std::unique_ptr<View>> ObserveObjects(io::ObjectSet objects, const std::string& name,
                                                     const io::Caches& caches,
                                                     const io::ObjectClient* live);

}  // namespace quorate::observe

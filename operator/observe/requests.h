// Reads a cluster's QuorateOperations and QuorateBackups.
#pragma once

#include <vector>

#include "operator/observe/view.h"

namespace quorate::observe {

// The resources of this kind whose status shows no outcome yet: oldest first, and by name within a
// second.
std::vector<kube::Object> WithoutOutcome(const io::ObjectSet& objects, const kube::Kind& kind);

// Fills in Observed::requests, backups and taken_backups.
void ObserveRequests(const io::ObjectSet& objects, model::Observed& observed);

}  // namespace quorate::observe

// Which nodes can reach a PersistentVolume, by its node affinity.
#pragma once

#include <string>

#include "operator/reconcile/surroundings.h"

namespace quorate::reconcile {

// The only node that can ever reach the volume, which may no longer exist. Empty if there may be
// others: a zone is no node, even while it has a single one.
std::string LocalNode(const Json& volume, Surroundings& around);

// It names one zone.
bool IsZonal(const Json& volume);

}  // namespace quorate::reconcile

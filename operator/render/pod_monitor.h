#pragma once

#include "operator/render/labels.h"

namespace quorate::render {

// Tells the Prometheus operator to scrape the cluster's pods.
Json PodMonitor(const model::Cluster& cluster, const model::State& state);

// The merge patch that turns `seen` into PodMonitor(). It removes the labels that the spec no
// longer names, and leaves those that others have added.
Json PodMonitorPatch(const model::Cluster& cluster, const model::State& state, const Json& seen);

}  // namespace quorate::render

#pragma once

#include <memory>

#include "tests/bench/workloads.h"

namespace quorate::bench {

// The load that a kube-apiserver puts on an empty store. It creates each object, then updates
// random ones, all by compare-and-put. Once all exist, every hundredth request is a page of a list
// of them. Each watcher has one namespace, and asks for previous values.
std::unique_ptr<Workload> NewKubernetesWorkload(const Shape& shape);

}  // namespace quorate::bench

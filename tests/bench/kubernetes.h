#pragma once

#include <memory>

#include "tests/bench/workloads.h"

namespace quorate::bench {

// What an API server asks of an empty store. It creates each object, then updates random ones, all
// by compare-and-put. Once all exist, every hundredth request is a page of a list of them. Each
// watcher has one namespace, and asks for previous values.
std::unique_ptr<Workload> NewKubernetesWorkload(const Shape& shape);

}  // namespace quorate::bench

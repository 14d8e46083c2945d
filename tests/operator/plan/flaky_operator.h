#pragma once

#include <deque>
#include <functional>

#include "tests/operator/plan/world.h"

namespace quorate::plan {

// Runs the World's reconcile loop under faults. The caches may be stale, the process may be killed
// between any two steps, a request or its response may be lost, and a call of a former leader that
// was paused may arrive long afterwards.
class FlakyOperator {
 public:
  explicit FlakyOperator(World& world) : world_(world), cached_(world.ReadKubernetes()) {}

  // `check` sees the step before it is taken.
  void Pass(const std::function<void(const Step&)>& check = nullptr);
  void DeliverLateActs();

  // The node cache has a watch of its own. It shows these nodes, whatever a live read has shown.
  std::optional<ByName<Node>> stale_nodes;

 private:
  World::Observation Read(reconcile::ReadFrom source);
  absl::Status Execute(const Step& step, const World::Observation& observation);
  void DeliverLateAct();

  World& world_;
  World::Observation cached_;
  std::deque<std::pair<Step, World::Observation>> late_;
};

// Runs seeds until one fails. QUORATE_SEEDS sets how many, and QUORATE_SEED runs only that one.
// True if enough ran for every kind of event to be expected.
bool ForEachSeed(const std::function<void(uint64_t)>& run);

}  // namespace quorate::plan

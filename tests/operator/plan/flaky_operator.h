#pragma once

#include <deque>
#include <functional>

#include "tests/operator/plan/world.h"

namespace quorate::plan {

// The operator at its worst. Its caches may be behind, it may be killed between any two calls, a
// call may be lost on its way there or back, and a call of a former leader that was paused may
// arrive long afterwards.
class FlakyOperator {
 public:
  explicit FlakyOperator(World& world) : world_(world), cached_(world.ReadKubernetes()) {}

  // `check` sees the step before it is taken.
  void Pass(const std::function<void(const Step&)>& check = nullptr);
  void DeliverLateActs();

  // The cache of nodes has a watch of its own. It shows these, whatever a live read has shown.
  std::optional<ByName<Node>> stale_nodes;

 private:
  void DeliverLateAct();

  World& world_;
  World::Sight cached_;
  std::deque<std::pair<Step, World::Sight>> late_;
};

// Runs seeds until one fails. QUORATE_SEEDS sets how many, and QUORATE_SEED runs only that one.
// True if enough ran for every kind of event to be expected.
bool ForEachSeed(const std::function<void(uint64_t)>& run);

}  // namespace quorate::plan

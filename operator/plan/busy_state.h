#pragma once

#include "operator/plan/views.h"

namespace quorate::plan {

// A copy of the state that has an operation, for a rule to edit and save. This class is the only
// place where the planner begins an operation, and no way to make one overwrites an operation that
// is running.
class BusyState final : public State {
 public:
  // Continues the operation that is running.
  explicit BusyState(const Busy& cluster) : State(cluster.state()) {}
  explicit BusyState(const Bootstrapping& cluster) : State(cluster.state()) {}

  // Begins `operation` where none is running.
  static BusyState Begin(const Idle& cluster, Operation operation);

  // The first state of a new cluster, with its Create operation.
  static BusyState Create(const WithoutState& cluster, ClusterId id);

  // Begins `operation` for the new cluster of a recovery or a restore. These cannot wait for an
  // idle cluster, so an operation of the old cluster is cancelled and moved to the history first.
  static BusyState Supersede(State state, Operation operation, Time now);

  // Hides the optional field of the same name.
  Operation& operation() { return *State::operation; }
  const Operation& operation() const { return *State::operation; }

 private:
  BusyState(State state, Operation operation);
};

}  // namespace quorate::plan

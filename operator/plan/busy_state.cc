#include "operator/plan/busy_state.h"

#include "member/common/base/check.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {

BusyState::BusyState(State state, Operation operation) : State(std::move(state)) {
  QUORATE_CHECK(!State::operation, "beginning an operation while another runs: running={} new={}",
                Name(State::operation->kind), Name(operation.kind));
  State::operation = std::move(operation);
}

BusyState BusyState::Begin(const Idle& cluster, Operation operation) {
  operation.started_at = cluster.now();
  return {cluster.state(), std::move(operation)};
}

BusyState BusyState::Create(const WithoutState& cluster, ClusterId id) {
  return {BareState(cluster, id), Operation{.kind = OperationKind::kCreate,
                                            .reason = "the resource was created",
                                            .started_at = cluster.now(),
                                            .progressed_at = cluster.now()}};
}

BusyState BusyState::Supersede(State state, Operation operation, Time now) {
  CancelForNewCluster(state, now);
  return {std::move(state), std::move(operation)};
}

}  // namespace quorate::plan

#include "member/store/follow_phases.h"

#include <fmt/format.h>

namespace quorate::store {
namespace {

using admin::v1::FollowState;
using admin::v1::Promotion;

void BecomeStandbyOf(uint64_t source, FollowState& state) {
  FollowState standby;
  standby.set_phase(FollowState::STANDBY);
  standby.set_source_id(source);
  standby.set_generation(state.generation() + 1);
  standby.set_forced_out_by(state.forced_out_by());
  state = std::move(standby);
}

void DemoteByForce(const admin::v1::DemoteRequest& request, FollowState& state) {
  if (state.forced_out_by() == request.forced()) return;
  if (state.phase() == FollowState::PRIMARY) BecomeStandbyOf(request.standby_id(), state);
  state.set_forced_out_by(request.forced());
  state.set_diverged(fmt::format(
      "cluster {:x} was promoted in this cluster's place by force, and may lack its last writes; "
      "save what you need with `etcdctl snapshot save`, and make a new standby",
      request.standby_id()));
}

}  // namespace

absl::Status RequestPromotion(const admin::v1::PromoteRequest& request, FollowState& state) {
  if (state.promotion().id() == request.id()) return absl::OkStatus();
  if (state.phase() == FollowState::PRIMARY) {
    return absl::FailedPreconditionError("this cluster is not a standby");
  }
  if (state.phase() == FollowState::COPYING) {
    return absl::FailedPreconditionError("this standby has not finished copying its source");
  }
  if (state.promotion().state() == Promotion::REQUESTED) {
    return absl::FailedPreconditionError("another promotion is under way");
  }
  if (state.generation() != request.generation()) {
    return absl::FailedPreconditionError("another promotion has come in between");
  }
  if (state.phase() == FollowState::ABORTING && !request.force()) {
    return absl::FailedPreconditionError(
        "the fence of the last promotion is not lifted yet, because the source cannot be reached");
  }
  Promotion& promotion = *state.mutable_promotion() = {};
  promotion.set_id(request.id());
  promotion.set_force(request.force());
  promotion.set_state(Promotion::REQUESTED);
  return absl::OkStatus();
}

absl::Status CheckUndecided(uint64_t id, const FollowState& state) {
  const Promotion& promotion = state.promotion();
  if (promotion.id() == id && promotion.state() == Promotion::REQUESTED) return absl::OkStatus();
  return absl::FailedPreconditionError("the promotion is already decided");
}

absl::Status RefusePromotion(uint64_t id, const std::string& reason, FollowState& state) {
  QUORATE_RETURN_IF_ERROR(CheckUndecided(id, state));
  state.mutable_promotion()->set_state(Promotion::REFUSED);
  state.mutable_promotion()->set_refusal(reason);
  if (state.phase() == FollowState::FENCING) state.set_phase(FollowState::ABORTING);
  return absl::OkStatus();
}

absl::Status BeginFencing(uint64_t id, const admin::v1::SourceFence& fence, FollowState& state) {
  QUORATE_RETURN_IF_ERROR(CheckUndecided(id, state));
  if (state.phase() != FollowState::STANDBY || !state.diverged().empty()) {
    return absl::FailedPreconditionError("the standby has stopped following its source");
  }
  state.set_phase(FollowState::FENCING);
  state.set_generation(state.generation() + 1);
  *state.mutable_fence() = fence;
  return absl::OkStatus();
}

absl::Status EndAbort(const admin::v1::SourceFence& lifted, FollowState& state) {
  if (state.phase() != FollowState::ABORTING || lifted.alarm() != state.fence().alarm() ||
      lifted.generation() != state.fence().generation()) {
    return absl::FailedPreconditionError("no promotion with that fence is being aborted");
  }
  state.set_phase(FollowState::STANDBY);
  return absl::OkStatus();
}

absl::Status Demote(const admin::v1::DemoteRequest& request, FollowState& state) {
  if (request.forced() != 0) {
    DemoteByForce(request, state);
    return absl::OkStatus();
  }
  const bool due =
      state.phase() == FollowState::PRIMARY && state.generation() == request.generation();
  const bool done = state.phase() != FollowState::PRIMARY &&
                    state.generation() == request.generation() + 1 &&
                    state.source_id() == request.standby_id() && state.diverged().empty();
  if (request.undo()) {
    if (done) {
      state.set_phase(FollowState::PRIMARY);
      state.clear_source_id();
      state.clear_promotion();
      state.clear_report();
    }
    if (due || done) state.set_generation(request.generation() + 2);
    return absl::OkStatus();
  }
  if (due) BecomeStandbyOf(request.standby_id(), state);
  if (due || done) return absl::OkStatus();
  return absl::FailedPreconditionError("another promotion has come in between");
}

}  // namespace quorate::store

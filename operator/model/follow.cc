#include "operator/model/follow.h"

#include <fmt/format.h>

#include "member/common/reports/follow.h"
#include "member/common/reports/text.h"

namespace quorate::model {
namespace {

Promotion::State ReadPromotionState(admin::v1::Promotion::State state) {
  switch (state) {
    case admin::v1::Promotion::NONE:
      return Promotion::State::kNone;
    case admin::v1::Promotion::REFUSED:
      return Promotion::State::kRefused;
    case admin::v1::Promotion::DONE:
      return Promotion::State::kDone;
    default:
      return Promotion::State::kRequested;
  }
}

}  // namespace

FollowReport ReadFollowReport(const admin::v1::FollowStatus& wire) {
  using admin::v1::FollowState;
  const FollowState& state = wire.state();
  const admin::v1::FollowReport& report = state.report();
  return {
      .configured = !wire.source().empty(),
      .standby = wire.awaits_copy() || state.phase() != FollowState::PRIMARY,
      .copying = wire.awaits_copy() || state.phase() == FollowState::COPYING,
      .promoting = state.phase() == FollowState::FENCING || state.phase() == FollowState::ABORTING,
      .generation = state.generation(),
      .diverged = reports::Printable(state.diverged()),
      .error = reports::Printable(report.error()),
      .progress = reports::Printable(report.progress()),
      .lag = std::chrono::milliseconds(report.lag_ms()),
      .proven_revision = report.proven_revision(),
      .has_stragglers = !report.stragglers().empty(),
      .source_unfenced = report.source_unfenced(),
      .has_standby = report.standby_id() != 0,
      .promotion = {state.promotion().id(), ReadPromotionState(state.promotion().state()),
                    reports::WithoutKeys(reports::PromotionText(state.promotion()))}};
}

std::string Describe(const Follow& follow) {
  return follow.storage ? Describe(*follow.storage)
                        : fmt::to_string(fmt::join(follow.endpoints, ","));
}

}  // namespace quorate::model

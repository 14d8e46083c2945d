#include "member/follow/leader/other_side.h"

#include <algorithm>

#include "member/common/base/log.h"
#include "member/follow/leader/fence.h"
#include "member/follow/leader/source_info.h"

namespace quorate::follow {
namespace {

absl::Status HasOwnData(const Context& context) {
  return absl::FailedPreconditionError(
      fmt::format("this cluster has data of its own, so it does not follow {}; only a new, empty "
                  "cluster becomes a standby",
                  context.connectors().source));
}

// The endpoints name a cluster that takes writes, and that this one has never followed. A recovery
// gives the old source a new id, but a stranger must not be fenced.
absl::Status FoundStranger(Leading& leading, uint64_t cluster) {
  const Context& context = leading.context;
  if (context.state().promotion().state() != Promotion::DONE) return HasOwnData(context);
  leading.report.set_source_unfenced(true);
  return absl::FailedPreconditionError(
      fmt::format("{} is now cluster {:x}, which is not fenced; if that is the old source, stop it",
                  context.connectors().source, cluster));
}

Step RecordFence(Leading& leading) {
  LogInfo("the old source is fenced");
  FollowCommand command;
  command.set_promotion(leading.context.state().promotion().id());
  command.set_fenced(true);
  return leading.Commit(std::move(command));
}

Step CheckOldEtcd(Leading& leading) {
  Context& context = leading.context;
  QUORATE_AWAIT_VALUE_OR_RETURN(const etcdserverpb::ResponseHeader header,
                                leading.source->ReadHeader());
  if (header.cluster_id() != context.state().source_id())
    co_return FoundStranger(leading, header.cluster_id());
  const Promotion promotion = context.state().promotion();
  if (!promotion.fenced()) {
    QUORATE_AWAIT_OR_RETURN(SetCorruptAlarm(*leading.source, promotion.id(), /*on=*/true));
    QUORATE_AWAIT_OR_RETURN(RecordFence(leading));
  }
  QUORATE_AWAIT_VALUE_OR_RETURN(const std::vector<uint64_t> alarms,
                                ListCorruptAlarms(*leading.source));
  // After a forced promotion, this is the first revision that is seen under the fence.
  if (leading.report.source_revision() == 0) {
    QUORATE_AWAIT_VALUE_OR_RETURN(const etcdserverpb::ResponseHeader fenced,
                                  leading.source->ReadHeader());
    leading.report.set_source_revision(promotion.force() ? fenced.revision()
                                                         : promotion.last_copied());
  }
  const bool unfenced = alarms.empty() || header.revision() > leading.report.source_revision();
  if (unfenced && !leading.report.source_unfenced()) {
    LogError("the old source can take writes that this cluster never sees; stop it revision={}",
             header.revision());
  }
  leading.report.set_source_unfenced(unfenced);
  co_return absl::OkStatus();
}

admin::v1::DemoteRequest ForcedDemotion(uint64_t primary, const Promotion& promotion) {
  admin::v1::DemoteRequest request;
  request.set_standby_id(primary);
  request.set_forced(promotion.id());
  return request;
}

Step CheckQuorate(Leading& leading, admin::v1::FollowStatus other) {
  Context& context = leading.context;
  const FollowState own = context.state();
  const bool takes_writes = other.state().phase() == FollowState::PRIMARY && !other.awaits_copy();
  const bool has_followed = ClusterId{other.state().source_id()} == context.cluster();
  const Promotion& theirs = other.state().promotion();
  leading.report.set_standby_id(has_followed && !takes_writes ? other.cluster_id() : 0);
  if (has_followed && takes_writes && theirs.force() && own.forced_out_by() != theirs.id()) {
    LogError("the standby was promoted by force, so this cluster stops taking writes standby={:x}",
             other.cluster_id());
    FollowCommand command;
    *command.mutable_demote() = ForcedDemotion(other.cluster_id(), theirs);
    QUORATE_AWAIT_OR_RETURN(leading.Commit(std::move(command)));
    co_return absl::OkStatus();
  }
  if (other.cluster_id() != own.source_id()) {
    if (!has_followed && !other.awaits_copy()) co_return FoundStranger(leading, other.cluster_id());
    leading.report.clear_source_unfenced();
    co_return absl::OkStatus();
  }
  if (own.promotion().fenced()) {
    leading.report.set_source_unfenced(takes_writes);
    co_return absl::OkStatus();
  }
  if (takes_writes) {
    const admin::v1::DemoteRequest request =
        ForcedDemotion(Raw(context.cluster()), own.promotion());
    QUORATE_AWAIT_OR_RETURN(
        StatusOf(leading.source->Call<admin::v1::DemoteResponse>(kDemotePath, request)));
  }
  QUORATE_AWAIT_OR_RETURN(RecordFence(leading));
  co_return absl::OkStatus();
}

}  // namespace

Step CheckOtherSide(Leading& leading) {
  const bool promoted = leading.context.state().promotion().state() == Promotion::DONE;
  if (leading.source == nullptr)
    co_return promoted ? absl::OkStatus() : HasOwnData(leading.context);
  QUORATE_AWAIT(const auto quorate, AskIfQuorate(*leading.source));
  absl::Status outcome = quorate.status();
  if (quorate.ok()) {
    QUORATE_AWAIT(outcome,
                  quorate->has_value() ? CheckQuorate(leading, **quorate) : CheckOldEtcd(leading));
  }
  // An old source is meant to be stopped.
  if (!promoted || !absl::IsUnavailable(outcome)) co_return outcome;
  leading.report.clear_source_unfenced();
  co_return absl::OkStatus();
}

}  // namespace quorate::follow

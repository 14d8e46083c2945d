#include "member/follow/leader/promoter.h"

#include <absl/strings/str_join.h>

#include "member/backup/archive/restored_data.h"
#include "member/common/base/log.h"
#include "member/common/reports/follow.h"
#include "member/follow/leader/proof.h"
#include "member/follow/leader/source_info.h"
#include "member/proxy/identity.h"

namespace quorate::follow {
namespace {

using namespace std::chrono_literals;

// Less than a request waits, so that the requests which were held succeed after an abort too.
constexpr Duration kLongestFence = 4s;
constexpr Duration kLongestCatchUp = 10s;
constexpr Duration kPromoterPause = 50ms;

absl::Status Refusal(std::string_view reason) {
  return absl::FailedPreconditionError(AbslView(reason));
}

}  // namespace

Step Promoter::Decide() {
  while (true) {
    QUORATE_AWAIT_OR_RETURN(
        context_.Until([this] { return promotion().state() == Promotion::REQUESTED; }));
    const uint64_t id = promotion().id();
    const bool fencing = context_.state().phase() == FollowState::FENCING;
    QUORATE_AWAIT(absl::Status outcome, promotion().force() ? Force(id)
                                        : fencing           ? CutOver(id)
                                                            : Prepare(id));
    if (outcome.ok() || promotion().state() != Promotion::REQUESTED) continue;
    if (leading_.source != nullptr) outcome = leading_.source->Explain(outcome);
    LogWarning("the promotion does not happen cause={}", reports::WithoutKeys(Message(outcome)));
    FollowCommand command;
    command.set_promotion(id);
    command.set_refuse(std::string(Message(outcome)));
    QUORATE_AWAIT(const absl::Status refused, leading_.Commit(std::move(command)));
    if (!refused.ok()) QUORATE_AWAIT_OR_RETURN(context_.Sleep(kPromoterPause));
  }
}

Step Promoter::LiftAbortedFences() {
  while (true) {
    QUORATE_AWAIT_OR_RETURN(
        context_.Until([this] { return context_.state().phase() == FollowState::ABORTING; }));
    FollowCommand command;
    *command.mutable_lifted() = context_.state().fence();
    QUORATE_AWAIT(absl::Status lifted, LiftFence(leading_, command.lifted()));
    if (lifted.ok()) {
      QUORATE_AWAIT(lifted, leading_.Commit(std::move(command)));
    }
    QUORATE_AWAIT_OR_RETURN(leading_.Note("aborting the promotion", lifted));
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kPromoterPause));
  }
}

Step Promoter::AwaitRevision(Revision revision) {
  QUORATE_AWAIT(const absl::Status reached,
                context_.Until([&] { return context_.revision() >= revision; },
                               context_.now() + kLongestCatchUp));
  if (reached.ok()) co_return reached;
  co_return Refusal(fmt::format("the standby is at revision {}, and does not reach the source's {}",
                                context_.revision(), revision));
}

Step Promoter::Prepare(uint64_t id) {
  if (leading_.source == nullptr) {
    co_return Refusal(
        "the standby has no live source to fence; give it the primary's endpoints or, if the "
        "primary is gone, force the promotion");
  }
  LogInfo("the promotion begins revision={}", context_.revision());
  SourceClient& source = *leading_.source;
  const auto settled = [this] {
    return leading_.receiving || !context_.state().diverged().empty();
  };
  QUORATE_AWAIT(const absl::Status follows,
                context_.Until(settled, context_.now() + kLongestCatchUp));
  if (!context_.state().diverged().empty()) co_return Refusal(context_.state().diverged());
  if (!follows.ok())
    co_return Refusal("the standby is not following its source: " + leading_.Error());

  QUORATE_AWAIT_VALUE_OR_RETURN(const auto quorate, AskIfQuorate(source));
  SourceFence fence;
  if (quorate) {
    if (quorate->state().phase() != FollowState::PRIMARY)
      co_return Refusal("the source is a standby itself");
    fence.set_generation(quorate->state().generation());
  } else {
    QUORATE_AWAIT_VALUE_OR_RETURN(const std::vector<uint64_t> alarms, ListCorruptAlarms(source));
    QUORATE_CO_RETURN_IF_ERROR(CheckNoOtherAlarm(alarms, context_.state().fence().alarm()));
    fence.set_alarm(id);
  }
  // A primary that knows its standby passes its own clients on once it is demoted.
  const bool strands_clients =
      !quorate || ClusterId{quorate->state().report().standby_id()} != context_.cluster();
  if (strands_clients) QUORATE_CO_RETURN_IF_ERROR(NameStragglers());
  QUORATE_AWAIT_OR_RETURN(Prove(leading_));
  // What can be slow is done before the writes must wait.
  QUORATE_AWAIT_OR_RETURN(mirror_.CopyAccess(quorate.has_value()));
  if (strands_clients) QUORATE_AWAIT_OR_RETURN(CheckNoStragglers());
  QUORATE_AWAIT_VALUE_OR_RETURN(const etcdserverpb::ResponseHeader header, source.ReadHeader());
  QUORATE_AWAIT_OR_RETURN(AwaitRevision(header.revision()));

  LogInfo("fencing the source revision={}", context_.revision());
  FollowCommand command;
  command.set_promotion(id);
  *command.mutable_fence() = fence;
  QUORATE_AWAIT_OR_RETURN(leading_.Commit(std::move(command)));
  co_return absl::OkStatus();
}

absl::Status Promoter::NameStragglers() {
  const std::vector<std::string> found = leading_.stragglers.Describe(context_.now());
  if (found.empty()) return absl::OkStatus();
  return Refusal(
      fmt::format("clients still use the source directly: {}; move them to the standby or stop "
                  "them, and try again",
                  absl::StrJoin(found, ", ")));
}

Step Promoter::CheckNoStragglers() {
  // Until the standby has watched for long enough.
  while (leading_.stragglers.Undecided(Instant::min(), context_.now())) {
    QUORATE_CO_RETURN_IF_ERROR(NameStragglers());
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kPromoterPause));
  }
  QUORATE_AWAIT_OR_RETURN(mirror_.CopyLeases(/*all=*/true));
  QUORATE_AWAIT_VALUE_OR_RETURN(const etcdserverpb::ResponseHeader header,
                                leading_.source->ReadHeader());
  QUORATE_AWAIT_OR_RETURN(AwaitRevision(header.revision()));
  for (const Instant asked = context_.now(); true;) {
    const bool undecided = leading_.stragglers.Undecided(asked, context_.now());
    QUORATE_CO_RETURN_IF_ERROR(NameStragglers());
    if (!undecided) co_return absl::OkStatus();
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kPromoterPause));
  }
}

Step Promoter::CutOver(uint64_t id) {
  if (leading_.source == nullptr) co_return Refusal("the leader's flags name no live source");
  // etcd 3.4's users are in a snapshot, which takes as long as it takes.
  const Instant deadline = context_.now() + (mirror_.access_is_costly() ? 10min : kLongestFence);
  while (true) {
    const Step attempt = TryToCutOver(id);
    QUORATE_AWAIT(const absl::Status ended,
                  context_.Until([&] { return attempt.done(); }, deadline));
    if (!ended.ok()) co_return Refusal("the source did not give its last state in time");
    if (!absl::IsUnavailable(attempt.result()) || context_.now() >= deadline)
      co_return attempt.result();
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kPromoterPause));
  }
}

Step Promoter::TryToCutOver(uint64_t id) {
  const SourceFence fence = context_.state().fence();
  QUORATE_AWAIT_VALUE_OR_RETURN(const SourceEnd end, RaiseFence(leading_, mirror_, fence));
  LogInfo("the source is fenced revision={}", end.revision);
  QUORATE_AWAIT_OR_RETURN(mirror_.CopyAccess(/*from_quorate=*/fence.alarm() == 0));
  FollowCommand command;
  command.set_promotion(id);
  command.mutable_promote()->set_revision(end.revision);
  command.mutable_promote()->set_auth_revision(context_.store().auth().revision());
  command.mutable_changes()->set_all_leases(true);
  if (end.compacted > 0) command.mutable_changes()->set_compact_revision(end.compacted);
  for (const auto& [lease, ttl] : end.leases) AddLease(lease, ttl, *command.mutable_changes());
  QUORATE_AWAIT_OR_RETURN(AwaitRevision(end.revision));
  QUORATE_AWAIT_OR_RETURN(leading_.Commit(std::move(command)));
  LogInfo("the cluster is promoted revision={}", end.revision);
  co_return absl::OkStatus();
}

Step Promoter::Force(uint64_t id) {
  if (leading_.source != nullptr) {
    QUORATE_AWAIT(const auto header, leading_.source->ReadHeader());
    if (proxy::IsAuthError(header.status())) co_return header.status();
    if (header.ok()) {
      co_return Refusal(
          "the source answers, so the promotion needs no force, which could lose writes");
    }
  }
  // What has arrived, or is in the archive, is not lost.
  const uint64_t ends = leading_.archive_ends;
  const auto drained = [&] { return !leading_.receiving || leading_.archive_ends >= ends + 2; };
  QUORATE_AWAIT([[maybe_unused]] const absl::Status waited,
                context_.Until(drained, context_.now() + kLongestCatchUp));
  const auto later = leading_.errors.find(Leading::kLaterTimelines);
  if (later != leading_.errors.end() && absl::IsAlreadyExists(later->second)) {
    co_return Refusal(
        fmt::format("{}; to promote this older history, first drop --follow-archive (spec.follow)",
                    Message(later->second)));
  }
  const Revision served = std::max(context_.revision(), leading_.report.source_revision());
  FollowCommand command;
  command.set_promotion(id);
  command.mutable_promote()->set_jump_to(
      archive::BumpRevisions(served, context_.replica().environment().clock.Wall()).current);
  QUORATE_AWAIT_OR_RETURN(leading_.Commit(std::move(command)));
  LogWarning("the cluster is promoted by force last_copied={} revision={}",
             promotion().last_copied(), context_.revision());
  co_return absl::OkStatus();
}

}  // namespace quorate::follow

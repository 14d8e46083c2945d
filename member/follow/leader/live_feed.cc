#include "member/follow/leader/live_feed.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/follow/leader/fence.h"
#include "member/follow/leader/proof.h"
#include "member/follow/leader/source_info.h"
#include "member/follow/leader/source_snapshot.h"
#include "member/proxy/identity.h"

namespace quorate::follow {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPollInterval = 1s;
constexpr Duration kProofInterval = 1min;
// Work that grows with the source's size takes at most this share of the time.
constexpr int kRestPerWork = 20;
// A watch that gives nothing for this long, while the source is ahead, is made again.
constexpr Duration kLongestSilence = 5s;
constexpr Duration kPromotionPoll = 10ms;

// The standby's clients get the source's refusals, and its own list of alarms does not show why.
Step CheckSourceHasRoom(SourceClient& source) {
  QUORATE_AWAIT_VALUE_OR_RETURN(const etcdserverpb::StatusResponse status, source.ReadStatus());
  for (const std::string& error : status.errors()) {
    if (!absl::StrContains(error, "alarm:NOSPACE")) continue;
    co_return absl::ResourceExhaustedError(
        "the source has the alarm NOSPACE, and refuses new data; make room and disarm it there");
  }
  co_return absl::OkStatus();
}

// Spares the source a snapshot that would be refused. etcd 3.4 cannot be asked.
Step CheckAuth(Leading& leading) {
  using etcdserverpb::AuthStatusResponse;
  if (!leading.context.connectors().require_auth) co_return absl::OkStatus();
  QUORATE_AWAIT(const auto status, leading.source->Call<AuthStatusResponse>(
                                       kAuthStatusPath, etcdserverpb::AuthStatusRequest()));
  co_return status.ok() && !status->enabled() ? AuthIsOff() : absl::OkStatus();
}

// For a cluster without data that finds itself followed by its source. Undoing a demotion that
// never was raises the generation, so the cluster is no longer blank.
Step StayPrimary(Leading& leading, Revision source_revision) {
  if (source_revision > leading.context.revision()) {
    co_return absl::FailedPreconditionError(
        "the source is the standby of an earlier cluster with this id; promote it by force");
  }
  FollowCommand command;
  command.mutable_demote()->set_undo(true);
  QUORATE_AWAIT_OR_RETURN(leading.Commit(std::move(command)));
  co_return absl::OkStatus();
}

}  // namespace

Fetch<SourceInfo> LiveFeed::Connect(bool copy) {
  SourceClient& source = *leading_.source;
  StandbyInfo own;
  own.cluster = context_.cluster();
  own.revision = context_.revision();
  // A restored source may still have the same history, which a hash can prove.
  if (context_.state().diverged().empty() && leading_.report.has_source_surplus()) {
    own.source_index = leading_.report.source_index();
    own.source_surplus = leading_.report.source_surplus();
  }
  std::optional<admin::v1::FollowStatus> quorate;
  while (true) {
    QUORATE_AWAIT_VALUE_OR_RETURN(quorate, AskIfQuorate(source));
    if (!quorate || !IsBeingPromoted(*quorate, own.cluster)) break;
    if (context_.following().blank()) {
      QUORATE_AWAIT_OR_RETURN(StayPrimary(leading_, quorate->revision()));
    }
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kPromotionPoll));
  }
  QUORATE_AWAIT_VALUE_OR_RETURN(SourceInfo info, Identify(source, std::move(quorate)));
  QUORATE_CO_RETURN_IF_ERROR(CheckSource(info, own));
  leading_.report.set_from_quorate(info.quorate.has_value());
  if (!context_.state().diverged().empty()) {
    QUORATE_AWAIT_OR_RETURN(Reconcile());
  } else if (MayHaveBeenRestored()) {
    QUORATE_AWAIT(const absl::Status proven, ProveUnlessCompacted());
    if (!copy || !absl::IsOutOfRange(proven)) QUORATE_CO_RETURN_IF_ERROR(proven);
  }
  if (context_.following().standby()) RememberLog(info, leading_.report);
  leading_.report.set_source_revision(info.revision);
  co_return info;
}

// OutOfRange if the source can no longer hash the standby's revision. A copy then compares all that
// is left.
Step LiveFeed::ProveUnlessCompacted() {
  QUORATE_AWAIT(const auto own, leading_.source->Probe(context_.revision()));
  if (proxy::IsError(own.status(), errors::Compacted)) co_return errors::Compacted();
  QUORATE_AWAIT(const absl::Status proven, Prove(leading_));
  if (!absl::IsUnavailable(proven)) co_return proven;
  // The compacted revision itself can be read, but is hashed only while it is the newest.
  QUORATE_AWAIT(const auto before, leading_.source->Probe(context_.revision() - 1));
  co_return proxy::IsError(before.status(), errors::Compacted) ? errors::Compacted() : proven;
}

// A source that was restored and written to may have the same id, and look the same at the revision
// that was copied last. Only a hash tells. But clients wait for it, and a large store is not
// restored in the time of an election.
bool LiveFeed::MayHaveBeenRestored() {
  constexpr uint64_t kQuickToHashBytes = 64 << 20;
  constexpr Duration kLongestElection = 5s;
  if (!context_.following().standby() || context_.following().copying() ||
      context_.following().promoting()) {
    return false;
  }
  const bool was_connected = leading_.report.source_index() != 0;
  return (was_connected && context_.store().bytes() < kQuickToHashBytes) ||
         leading_.lag.At(context_.now(), context_.revision()) > kLongestElection;
}

Step LiveFeed::Reconcile() {
  QUORATE_CO_RETURN_IF_ERROR(context_.following().CheckComplete());
  const Instant began = context_.now();
  QUORATE_AWAIT(const absl::Status proven, Prove(leading_));
  if (!proven.ok()) {
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(std::max(kPollInterval, context_.now() - began)));
    co_return proven;
  }
  FollowCommand command;
  command.set_diverged("");
  QUORATE_AWAIT_OR_RETURN(leading_.Commit(std::move(command)));
  co_return absl::OkStatus();
}

Step LiveFeed::Follow(bool copy) {
  QUORATE_AWAIT_VALUE_OR_RETURN(const SourceInfo info, Connect(copy));
  copy = copy || context_.following().blank() || context_.following().copying();
  // For a copy, the watch comes first, and the snapshot reaches at least its start. Otherwise the
  // watch repeats the last revision, which shows whether the source still has the same.
  ChangeStream stream(leading_, copy ? info.revision + 1 : context_.revision());
  if (copy) {
    QUORATE_AWAIT_OR_RETURN(CheckAuth(leading_));
    QUORATE_AWAIT_VALUE_OR_RETURN(SourceState state, ReadState(leading_, info.cluster));
    QUORATE_AWAIT_OR_RETURN(CopyIn(leading_, std::move(state)));
    leading_.report.clear_progress();
    RememberLog(info, leading_.report);
    next_proof_ = {};
  } else if (context_.revision() > std::max<Revision>(context_.store().history().compacted(), 1)) {
    QUORATE_AWAIT(const absl::Status sent,
                  context_.Until([&] { return stream.ready(); }, context_.now() + kPollInterval));
    if (sent.ok()) {
      QUORATE_AWAIT_VALUE_OR_RETURN(api::SourceChanges first, stream.Take());
      QUORATE_CO_RETURN_IF_ERROR(CheckOverlap(first, context_.store().history()));
      QUORATE_AWAIT_OR_RETURN(mirror_.CommitWithLeases(std::move(first)));
    }
  }
  QUORATE_AWAIT_OR_RETURN(Receive(stream, info.quorate.has_value()));
  co_return absl::OkStatus();
}

Step LiveFeed::Receive(ChangeStream& stream, bool from_quorate) {
  leading_.errors.clear();
  leading_.receiving = true;
  const Step revisions = PollRevision();
  const Step leases = PollLeases();
  const Step access = PollAccess(from_quorate);
  const Step rest = PollRest();
  const Step proofs = ProveRegularly();
  while (context_.state().diverged().empty()) {
    const bool behind = leading_.report.source_revision() > context_.revision();
    QUORATE_AWAIT(
        const absl::Status sent,
        context_.Until([&] { return stream.ready() || !context_.state().diverged().empty(); },
                       context_.now() + kLongestSilence));
    if (!sent.ok() && behind) co_return absl::UnavailableError("the source's watch sends nothing");
    if (!stream.ready()) continue;
    QUORATE_AWAIT_VALUE_OR_RETURN(api::SourceChanges changes, stream.Take());
    QUORATE_AWAIT_OR_RETURN(mirror_.CommitWithLeases(std::move(changes)));
  }
  co_return absl::AbortedError(context_.state().diverged());
}

Step LiveFeed::Rest(Duration pause) {
  QUORATE_AWAIT_OR_RETURN(context_.Sleep(pause));
  QUORATE_AWAIT_OR_RETURN(context_.Until([this] { return !context_.following().promoting(); }));
  co_return absl::OkStatus();
}

Step LiveFeed::PollRevision() {
  while (true) {
    const Instant asked_at = context_.now();
    const Revision copied = context_.revision();
    QUORATE_AWAIT(const auto header, leading_.source->ReadHeaderUnlessFenced());
    absl::Status outcome = header.status();
    if (header.ok()) {
      outcome = CheckNotBehind(header->revision(), copied);
      leading_.report.set_source_revision(header->revision());
      if (outcome.ok()) leading_.lag.OnSource(header->revision(), asked_at);
    }
    QUORATE_AWAIT_OR_RETURN(leading_.Note("reading the revision", outcome));
    QUORATE_AWAIT_OR_RETURN(Rest(Lag::kPollInterval));
  }
}

Step LiveFeed::PollLeases() {
  for (Instant next_full_pass;;) {
    const Instant began = context_.now();
    const bool all = began >= next_full_pass;
    QUORATE_AWAIT(const absl::Status copied, mirror_.CopyLeases(all));
    if (all) next_full_pass = began + kRestPerWork * (context_.now() - began);
    QUORATE_AWAIT_OR_RETURN(leading_.Note("copying leases", copied));
    QUORATE_AWAIT_OR_RETURN(Rest(kPollInterval));
  }
}

Step LiveFeed::PollAccess(bool from_quorate) {
  while (true) {
    const Instant began = context_.now();
    QUORATE_AWAIT(const absl::Status copied, mirror_.CopyAccess(from_quorate));
    QUORATE_AWAIT_OR_RETURN(leading_.Note("copying users and roles", copied));
    const Duration work = mirror_.access_is_costly() ? context_.now() - began : Duration();
    const auto wanted = [&] {
      return copied.ok() && context_.state().access_wanted() > context_.state().access_as_of();
    };
    QUORATE_AWAIT(
        [[maybe_unused]] const absl::Status early,
        context_.Until(wanted, context_.now() + std::max(kPollInterval, kRestPerWork * work)));
    QUORATE_AWAIT_OR_RETURN(Rest(Duration()));
  }
}

Step LiveFeed::PollRest() {
  while (true) {
    QUORATE_AWAIT(const absl::Status compacted, mirror_.CopyCompaction());
    QUORATE_AWAIT_OR_RETURN(leading_.Note("copying compactions", compacted));
    QUORATE_AWAIT(const absl::Status room, CheckSourceHasRoom(*leading_.source));
    QUORATE_AWAIT_OR_RETURN(leading_.Note("reading the source's alarms", room));
    QUORATE_AWAIT(const absl::Status lifted, LiftLateFence());
    QUORATE_AWAIT_OR_RETURN(leading_.Note("lifting the fence", lifted));
    QUORATE_AWAIT_OR_RETURN(Rest(kPollInterval));
  }
}

// The alarm of a promotion that was aborted may have been delayed until after it was disarmed.
Step LiveFeed::LiftLateFence() {
  const SourceFence fence = context_.state().fence();
  if (fence.alarm() == 0 || context_.state().phase() != FollowState::STANDBY)
    co_return absl::OkStatus();
  QUORATE_AWAIT_VALUE_OR_RETURN(const std::vector<uint64_t> alarms,
                                ListCorruptAlarms(*leading_.source));
  if (std::ranges::count(alarms, fence.alarm()) > 0)
    QUORATE_AWAIT_OR_RETURN(LiftFence(leading_, fence));
  co_return absl::OkStatus();
}

Step LiveFeed::ProveRegularly() {
  while (true) {
    QUORATE_AWAIT_OR_RETURN(Rest(std::max(next_proof_ - context_.now(), Duration())));
    const Instant began = context_.now();
    QUORATE_AWAIT(const absl::Status proven, Prove(leading_));
    const Duration least = proven.ok() ? kProofInterval : kPollInterval;
    next_proof_ =
        context_.now() + std::max(least, proven.ok() ? kRestPerWork * (context_.now() - began)
                                                     : context_.now() - began);
    QUORATE_AWAIT_OR_RETURN(leading_.Note("comparing hashes", proven));
    QUORATE_AWAIT(const auto info, Identify(*leading_.source, std::nullopt));
    if (info.ok() && proven.ok()) RememberLog(*info, leading_.report);
  }
}

}  // namespace quorate::follow

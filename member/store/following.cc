#include "member/store/following.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/common/etcd/roles.h"
#include "member/store/follow_phases.h"
#include "member/store/source_changes.h"
#include "member/store/tables.h"

namespace quorate::store {
namespace {

using api::FollowCommand;

// Above any sub-revision that a source can have.
constexpr uint32_t kFirstVanishedSub = uint32_t{1} << 31;

absl::Status WrongPhase() {
  return absl::FailedPreconditionError("the cluster is no longer in that phase of following");
}

bool HoldsOnlyRoot(const auto& accounts) { return accounts.size() == accounts.count(etcd::kRoot); }

}  // namespace

absl::Status StandbyRefusal() {
  return absl::FailedPreconditionError(
      "etcdserver: this cluster is a standby, and has no live source to pass the request on to; "
      "use the primary, or promote this cluster");
}

absl::Status StillCopying() {
  return absl::UnavailableError(
      "etcdserver: this standby has no complete copy of its source yet; see `quorate follow "
      "status`");
}

absl::Status OtherHistory(std::string_view fault) {
  return absl::AbortedError(fmt::format("the source has another history: {}", fault));
}

bool Following::blank() const {
  return !standby() && state_.generation() == 0 && history_.revision() == 1 &&
         leases_.all().empty() && HoldsOnlyRoot(auth_.users()) && HoldsOnlyRoot(auth_.roles());
}

absl::Status Following::CheckComplete() const {
  if (!copying()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "it belongs to a standby that had not finished copying its source");
}

KeyChange Following::next_change() const {
  if (state_.next_sub() == 0) return {history_.revision() + 1};
  return {history_.revision(), state_.next_sub()};
}

absl::Status Following::Apply(const FollowCommand& command, const api::Entry& entry) {
  if (command.term() != 0 && command.term() != entry.term()) return errors::NotLeader();
  const std::string before = state_.SerializeAsString();
  QUORATE_RETURN_IF_ERROR(ApplyStep(command, entry));
  if (state_.SerializeAsString() != before) Save(batch_, Table::kFollowing, "", state_);
  return absl::OkStatus();
}

absl::Status Following::Load(std::string_view bytes) { return Parse(bytes, state_); }

absl::Status Following::ApplyStep(const FollowCommand& command, const api::Entry& entry) {
  switch (command.step_case()) {
    case FollowCommand::STEP_NOT_SET:
      if (!standby() || !state_.diverged().empty()) return WrongPhase();
      return Adopt(command.changes(), entry, copying());
    case FollowCommand::kBeginCopy:
      return BeginCopy(command, entry);
    case FollowCommand::kVanished:
      return DeleteVanished(command.vanished());
    case FollowCommand::kEndCopy:
      return EndCopy(command, entry);
    case FollowCommand::kReport:
      *state_.mutable_report() = command.report();
      return absl::OkStatus();
    case FollowCommand::kDiverged:
      if (!standby()) return WrongPhase();
      state_.set_diverged(command.diverged());
      return absl::OkStatus();
    case FollowCommand::kForwarded:
      activity_.forwarded.MergeFrom(command.forwarded());
      return absl::OkStatus();
    case FollowCommand::kAccessChanged:
      if (!standby()) return WrongPhase();
      state_.set_access_wanted(entry.index());
      return absl::OkStatus();
    case FollowCommand::kRequest:
      return RequestPromotion(command.request(), state_);
    case FollowCommand::kRefuse:
      return RefusePromotion(command.promotion(), command.refuse(), state_);
    case FollowCommand::kFence:
      return BeginFencing(command.promotion(), command.fence(), state_);
    case FollowCommand::kLifted:
      return EndAbort(command.lifted(), state_);
    case FollowCommand::kPromote:
      return Promote(command, entry);
    case FollowCommand::kFenced:
      if (state_.promotion().id() != command.promotion()) return WrongPhase();
      state_.mutable_promotion()->set_fenced(true);
      return absl::OkStatus();
    case FollowCommand::kDemote:
      return Demote(command.demote(), state_);
  }
  return WrongPhase();
}

absl::Status Following::Adopt(const api::SourceChanges& changes, const api::Entry& entry,
                              bool copying) {
  QUORATE_ASSIGN_OR_RETURN(const CheckedChanges checked,
                           CheckedChanges::Check(changes, history_, next_change(), copying));
  const LogIndex index{entry.index()};
  checked.MakeInHistory(history_, leases_, index, activity_.lease_ends);
  checked.MakeInLeases(leases_, index, history_.revision(), changes.all_leases());
  const bool all_access = changes.has_all_access_as_of();
  if (!all_access || changes.all_access_as_of() >= state_.access_as_of()) {
    checked.MakeInAuth(auth_, all_access);
    if (all_access) state_.set_access_as_of(changes.all_access_as_of());
  }
  if (changes.has_compact_revision() && changes.compact_revision() > history_.compacted() &&
      changes.compact_revision() <= history_.revision()) {
    history_.Compact(changes.compact_revision());
  }
  if (changes.has_point() && changes.point().revision() == history_.revision()) {
    state_.set_timeline(changes.timeline());
    *state_.mutable_point() = changes.point();
  }
  if (copying && checked.last()) state_.set_next_sub(checked.last()->sub + 1);
  activity_.discontinuous |= copying;
  return absl::OkStatus();
}

// The changes that follow cannot be replayed on top of the archive, so backup starts again from a
// snapshot.
void Following::EndBacklog(const api::Entry& entry) {
  if (!backlog_.mark().keeping()) return;
  api::MarkArchive stop;
  stop.set_stop(true);
  backlog_.Apply(stop, entry, history_.revision());
  history_.KeepAfter(backlog_.NeedsAfter());
}

absl::Status Following::BeginCopy(const FollowCommand& command, const api::Entry& entry) {
  const FollowCommand::BeginCopy& begin = command.begin_copy();
  // An archive goes on under another cluster id after a recovery.
  const bool follows = standby() && !promoting() &&
                       (state_.source_id() == begin.source_id() || !state_.timeline().empty());
  if (!(blank() || follows) || !state_.diverged().empty()) return WrongPhase();
  QUORATE_RETURN_IF_ERROR(Adopt(command.changes(), entry, /*copying=*/true));
  EndBacklog(entry);
  state_.set_phase(State::COPYING);
  state_.set_source_id(begin.source_id());
  state_.set_bump(begin.bump());
  if (begin.compact_revision() > history_.compacted()) history_.Compact(begin.compact_revision());
  return absl::OkStatus();
}

// Each key was deleted at the compacted revision or before it. Its tombstone goes where no watcher
// sees it, but never into a revision that was complete: an image of the index may cover that.
absl::Status Following::DeleteVanished(const FollowCommand::Vanished& vanished) {
  if (!copying()) return WrongPhase();
  const Revision revision =
      std::min(std::max(history_.compacted() - 1, next_change().revision), history_.compacted());
  const auto too_new = [&](const std::string& key) {
    const KeyEntry known = history_.index().Find(key);
    return known.live() && known.changes.back().revision >= history_.compacted();
  };
  if (std::ranges::any_of(vanished.keys(), too_new)) return WrongPhase();
  mvccpb::KeyValue tombstone;
  for (const std::string& key : vanished.keys()) {
    if (!history_.index().Find(key).live()) continue;
    tombstone.set_key(key);
    history_.AdoptAhead({revision, kFirstVanishedSub + state_.vanished(), /*deleted=*/true},
                        tombstone);
    state_.set_vanished(state_.vanished() + 1);
  }
  activity_.discontinuous = true;
  return absl::OkStatus();
}

absl::Status Following::EndCopy(const FollowCommand& command, const api::Entry& entry) {
  if (!copying() || command.end_copy() < std::max(history_.revision(), history_.compacted())) {
    return WrongPhase();
  }
  QUORATE_RETURN_IF_ERROR(Adopt(command.changes(), entry, /*copying=*/true));
  history_.JumpTo(command.end_copy(), history_.compacted());
  state_.set_phase(State::STANDBY);
  state_.clear_next_sub();
  state_.clear_vanished();
  state_.set_timeline(command.changes().timeline());
  *state_.mutable_point() = command.changes().point();
  return absl::OkStatus();
}

absl::Status Following::Promote(const FollowCommand& command, const api::Entry& entry) {
  QUORATE_RETURN_IF_ERROR(CheckUndecided(command.promotion(), state_));
  const FollowCommand::Promote& promote = command.promote();
  admin::v1::Promotion& promotion = *state_.mutable_promotion();
  const Revision last_copied = history_.revision();
  if (promotion.force()) {
    if (copying() || promote.jump_to() <= last_copied) return WrongPhase();
    EndBacklog(entry);
    history_.JumpTo(promote.jump_to(), promote.jump_to());
    activity_.discontinuous = true;
    auth_.OutdateSignedTokens();
    promotion.set_source_revision(state_.report().source_revision());
    promotion.set_lag_ms(state_.report().lag_ms());
  } else {
    if (state_.phase() != State::FENCING || !state_.diverged().empty()) return WrongPhase();
    if (promote.revision() != last_copied || promote.auth_revision() != auth_.revision() ||
        state_.access_wanted() > state_.access_as_of()) {
      return absl::UnavailableError("the standby does not have the source's last state");
    }
    QUORATE_RETURN_IF_ERROR(Adopt(command.changes(), entry, /*copying=*/false));
    promotion.set_fenced(true);
  }
  leases_.ForgetCheckpoints();
  promotion.set_state(admin::v1::Promotion::DONE);
  promotion.set_last_copied(last_copied);
  promotion.set_first_revision(history_.revision());
  state_.set_phase(State::PRIMARY);
  state_.set_generation(state_.generation() + 1);
  state_.clear_diverged();
  state_.clear_report();
  return absl::OkStatus();
}

}  // namespace quorate::store

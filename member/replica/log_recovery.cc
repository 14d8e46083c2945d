#include "member/replica/log_recovery.h"

#include <algorithm>

#include "member/common/base/log.h"
#include "member/raft/membership.h"

namespace quorate::replica {

absl::StatusOr<raft::Log> RecoverLog(wal::WalContents contents, const store::Store& store) {
  const raft::Position applied = raft::Position::Of(store.applied());
  const LogIndex needed =
      contents.entries.empty() ? LogIndex{contents.state.commit()} : contents.base;
  if (applied.index < needed) {
    return absl::DataLossError(
        fmt::format("the state ends at index {}, but the log starts after {}", Raw(applied.index),
                    Raw(needed)));
  }
  raft::Log log(std::move(contents.entries), applied, store.configuration(),
                std::move(contents.terms));
  log.SetReach(raft::Position::Of(contents.reach), std::move(contents.voters));
  return log;
}

void WarnOfDoubt(MemberId self, const raft::Log& log) {
  if (!log.doubt()) return;
  const auto is_self = [self](MemberId id) { return id == self; };
  const bool alone = raft::HasMajority(log.configuration(), is_self) &&
                     std::ranges::all_of(log.doubt()->witnesses, is_self);
  LogWarning("the log has lost its tail, to a crash or to damage, {} ends_at={} reached={}",
             alone ? "and there is no other voter to ask, so those entries are dropped"
                   : "so this member helps elect only a leader that has those entries",
             Raw(log.last().index), Raw(log.doubt()->reach.index));
}

absl::Status ForceNewCluster(MemberId self, Term term, uint64_t epoch, raft::Log& log) {
  const api::Configuration& old = log.configuration();
  const api::Member* own = raft::FindMember(old, self);
  if (own == nullptr) {
    return absl::FailedPreconditionError(
        "--force-new-cluster needs the data of a current member, but this member never joined or "
        "was removed");
  }
  if (old.members_size() == 1 && log.committed_configuration().index() == old.index()) {
    return absl::OkStatus();
  }
  api::Entry entry;
  entry.set_index(Raw(log.last().index + 1));
  entry.set_term(Raw(Next(std::max(term, log.last().term))));
  entry.set_term_id(epoch);
  api::Configuration& alone = *entry.mutable_configuration();
  alone.set_index(entry.index());
  alone.set_epoch(epoch);
  *alone.add_members() = *own;
  alone.mutable_members(0)->set_role(api::Member::VOTER);
  *alone.mutable_removed() = old.removed();
  for (const api::Member& member : old.members()) {
    if (&member != own) alone.add_removed(member.id());
  }
  LogWarning("forcing a new cluster with only this member dropped={}", old.members_size() - 1);
  log.Append(std::move(entry));
  log.CommitThrough(log.last().index);
  return absl::OkStatus();
}

}  // namespace quorate::replica

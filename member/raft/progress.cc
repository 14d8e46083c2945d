#include "member/raft/progress.h"

#include <algorithm>
#include <utility>

namespace quorate::raft {

PeerView Progress::View(const Log& log, const Settings& settings, Instant now) const {
  PeerView view{.id = id_, .stored = stored_, .applied = applied_, .silence = now - heard_at_};
  view.active = connected_ && view.silence < settings.election_timeout;
  view.serving = serving_;
  view.avoid_as_leader = avoid_as_leader_;
  view.lost = lost_;
  view.needs_snapshot = view.active && !LogSuffices(log);
  // Until the member replies in this term, it may lack any entry before `next_`.
  if (LogSuffices(log)) view.needs_from = std::max(stored_ + 1, log.FirstToSend(following_));
  const LogIndex unread = next_ + read_.size();
  if (following_ && !probing_ && LogSuffices(log) && read_bytes_ < settings.max_inflight_bytes &&
      unread <= std::min(log.base().index, log.durable())) {
    view.read_from = unread;
  }
  view.caught_up = view.active && serving_ && !view.needs_snapshot &&
                   applied_ + settings.promotion_lag >= log.committed();
  return view;
}

void Progress::OnReply(const api::RaftMessage::AppendReply& reply, const Log& log, Instant now) {
  const LogIndex matched{reply.matched()};
  if (matched > log.last().index || reply.stored() > reply.matched()) return;
  heard_at_ = now;
  connected_ = true;
  round_ = std::max(round_, reply.round());
  applied_ = LogIndex{reply.applied()};
  serving_ = reply.serving();
  avoid_as_leader_ = reply.avoid_as_leader();
  if (reply.has_mismatch()) return OnMismatch(reply.mismatch(), log);

  stored_ = std::max(stored_, LogIndex{reply.stored()});
  while (!inflight_.empty() && inflight_.front().last <= stored_) {
    inflight_bytes_ -= inflight_.front().bytes;
    inflight_.pop_front();
  }
  if (probing_ ? matched + 1 >= next_ : matched >= next_) RestartAt(matched + 1, false);
  // What was sent while the member was away may be lost, so only what it has matched counts.
  following_ =
      LogSuffices(log) && (following_ || matched + 1 >= log.FirstToSend(/*at_any_cost=*/false));
}

void Progress::OnMismatch(const api::RaftMessage::AppendReply::Mismatch& mismatch, const Log& log) {
  const LogIndex refused{mismatch.index()};
  const bool stale = probing_ ? refused + 1 != next_ : refused < stored_;
  if (stale || refused == LogIndex{0}) return;
  const LogIndex candidate =
      std::min(log.LastPossibleMatch(Position::Of(mismatch.hint())), refused - 1);
  // The member's log has lost its tail, or its disk is an older copy or was wiped.
  if (candidate < stored_) lost_ = std::max(lost_, stored_);
  stored_ = std::min(stored_, candidate);
  RestartAt(candidate + 1, true);
  following_ = LogSuffices(log);
  heartbeat_due_ = true;
}

void Progress::OnSnapshotStored(LogIndex index) {
  if (index >= next_) RestartAt(index + 1, false);
  stored_ = std::max(stored_, index);
  following_ = true;
}

void Progress::OnEntriesRead(std::deque<api::Entry> entries) {
  if (!following_ || probing_) return;
  for (api::Entry& entry : entries) {
    if (LogIndex{entry.index()} != next_ + read_.size()) continue;
    read_bytes_ += EntryBytes(entry);
    read_.push_back(std::move(entry));
  }
}

void Progress::OnDisconnected() {
  connected_ = following_ = false;
  ForgetRead();
}

void Progress::Tick(const Settings& settings, Instant now) {
  if (now - heard_at_ >= settings.election_timeout) following_ = false;
  if (!following_) ForgetRead();
}

void Progress::ForgetRead() {
  read_.clear();
  read_bytes_ = 0;
}

void Progress::RestartAt(LogIndex next, bool probing) {
  next_ = next;
  probing_ = probing;
  inflight_.clear();
  inflight_bytes_ = 0;
  sent_commit_ = {};
  ForgetRead();
}

bool Progress::HasNext(const Log& log) const {
  return !read_.empty() || (next_ > log.base().index && next_ <= log.last().index);
}

api::Entry Progress::TakeNext(const Log& log) {
  const LogIndex index = std::exchange(next_, next_ + 1);
  if (read_.empty()) return log.At(index);
  api::Entry entry = std::move(read_.front());
  read_.pop_front();
  read_bytes_ -= EntryBytes(entry);
  return entry;
}

void Progress::Replicate(const Log& log, const Settings& settings, Term term, uint64_t round,
                         Output& out) {
  const bool streaming = !probing_ && LogSuffices(log);
  while (streaming && HasNext(log) && inflight_bytes_ < settings.max_inflight_bytes) {
    api::RaftMessage::Append& append = StartAppend(log, term, round, out);
    uint64_t bytes = 0;
    while (HasNext(log) && bytes < settings.max_append_bytes) {
      bytes += EntryBytes(*append.add_entries() = TakeNext(log));
    }
    inflight_.push_back({next_ - 1, bytes});
    inflight_bytes_ += bytes;
  }
  const bool commit_due = streaming && sent_commit_ < std::min(log.committed(), next_ - 1);
  if (heartbeat_due_ || commit_due || sent_round_ < round) StartAppend(log, term, round, out);
}

api::RaftMessage::Append& Progress::StartAppend(const Log& log, Term term, uint64_t round,
                                                Output& out) {
  api::RaftMessage::Append& append = *out.Send(id_, term).mutable_append();
  // Every append names the last entry sent, so even a heartbeat reveals a lost append. A member
  // that needs a snapshot is sent position zero, which matches every log.
  if (LogSuffices(log)) log.Describe(next_ - 1, *append.mutable_previous());
  append.set_commit(Raw(sent_commit_ = log.committed()));
  append.set_needed_from(Raw(log.needed_from()));
  append.set_round(sent_round_ = round);
  append.set_wants_reply(std::exchange(heartbeat_due_, false));
  return append;
}

}  // namespace quorate::raft

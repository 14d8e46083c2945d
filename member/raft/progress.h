#pragma once

#include <deque>

#include "member/raft/log.h"
#include "member/raft/types.h"

namespace quorate::raft {

// The leader's record of replication to one member: what the member has, and what to send next.
//
// Entries are pipelined, up to a window of bytes. After a mismatch the leader probes with empty
// appends until it has found where the two logs diverge.
//
// Entries that have left memory are read from the disk by the driver, about a window ahead.
class Progress {
 public:
  Progress(MemberId id, LogIndex next, Instant now) : id_(id), next_(next), heard_at_(now) {}

  LogIndex stored() const { return stored_; }
  uint64_t round() const { return round_; }
  Instant heard_at() const { return heard_at_; }
  PeerView View(const Log& log, const Settings& settings, Instant now) const;

  void OnReply(const api::RaftMessage::AppendReply& reply, const Log& log, Instant now);
  void OnSnapshotStored(LogIndex index);
  void OnEntriesRead(std::deque<api::Entry> entries);
  void OnDisconnected();
  void Tick(const Settings& settings, Instant now);
  void RequestHeartbeat() { heartbeat_due_ = true; }

  // Sends what the member lacks: entries, the commit index, a new round or a heartbeat.
  void Replicate(const Log& log, const Settings& settings, Term term, uint64_t round, Output& out);

 private:
  struct Inflight {
    LogIndex last;
    uint64_t bytes;
  };

  void OnMismatch(const api::RaftMessage::AppendReply::Mismatch& mismatch, const Log& log);
  void RestartAt(LogIndex next, bool probing);
  bool LogSuffices(const Log& log) const { return next_ >= log.FirstToSend(following_); }
  bool HasNext(const Log& log) const;
  api::Entry TakeNext(const Log& log);
  void ForgetRead();
  api::RaftMessage::Append& StartAppend(const Log& log, Term term, uint64_t round, Output& out);

  MemberId id_;
  LogIndex next_;
  LogIndex stored_{};
  LogIndex applied_{};
  uint64_t round_ = 0;
  bool serving_ = false;
  bool avoid_as_leader_ = false;
  LogIndex lost_{};
  // The member has responded since its connection last closed.
  bool connected_ = false;
  Instant heard_at_;

  // The member has been in touch since the log last sufficed for it, or since its snapshot. It is
  // fed from the log for as long as possible, because it could fall behind a new snapshot too.
  bool following_ = false;
  // Entries from the disk that are not sent yet. The first is at `next_`.
  std::deque<api::Entry> read_;
  uint64_t read_bytes_ = 0;

  bool probing_ = false;
  bool heartbeat_due_ = true;
  std::deque<Inflight> inflight_;
  uint64_t inflight_bytes_ = 0;
  LogIndex sent_commit_{};
  uint64_t sent_round_ = 0;
};

}  // namespace quorate::raft

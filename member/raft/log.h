#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "member/raft/types.h"

namespace quorate::raft {

// Roughly the memory that an entry takes, and the bytes that it takes to send.
uint64_t EntryBytes(const api::Entry& entry);

// The recent part of the Raft log, in memory, and how much of it is committed and durable.
// Entries after base() are here; those up to it are committed and in the state machine.
class Log {
 public:
  // Joins the durable `entries` to a state machine that stands at `applied` with `configuration`.
  // The state may be ahead of the entries, or from a snapshot that contradicts them; then they
  // are dropped. They must not start after the entry that follows `applied`.
  Log(std::deque<api::Entry> entries, Position applied, api::Configuration configuration,
      api::TermHistory terms = {});

  Position base() const { return base_; }
  Position last() const { return entries_.empty() ? base_ : Position::Of(entries_.back()); }
  LogIndex committed() const { return committed_; }
  LogIndex durable() const { return durable_; }
  uint64_t bytes() const { return bytes_; }

  // The newest configuration, which counts whether or not it is committed.
  const api::Configuration& configuration() const { return configurations_.back(); }
  const api::Configuration& committed_configuration() const { return configurations_.front(); }

  const api::Entry& At(LogIndex index) const;
  // For base() too.
  Term TermAt(LogIndex index) const;
  bool Contains(Position position) const;

  // The last index that can be the same in this log and in one that has `other`.
  LogIndex LastPossibleMatch(Position other) const;

  const api::TermHistory& terms() const { return terms_; }
  // Names the entry at `index`, or base(), to another member.
  void Describe(LogIndex index, api::Position& position) const;

  // Whether a log that holds this entry, or has these terms, has forked from this one: it lacks
  // something that is committed here, or one of its terms had another leader.
  bool Contradicts(const api::Position& theirs) const;
  bool Contradicts(const api::TermHistory& theirs) const;

  // The log on disk once reached `reach`. If it now ends sooner, the member may have acknowledged
  // entries that it has lost. It is in doubt until its log is as up to date again.
  struct Doubt {
    Position reach;
    // The voters at that point, who may hold those entries.
    std::vector<MemberId> witnesses;
  };
  void SetReach(Position reach, std::vector<MemberId> voters);
  const std::optional<Doubt>& doubt() const { return doubt_; }

  // Drops any entries at the same or later indexes first.
  void Append(api::Entry entry);
  void CommitThrough(LogIndex index);
  void TrimThrough(LogIndex index);
  // Takes note that the state machine durably stands at `position`, from a snapshot whose
  // sender has `terms`.
  void Restore(Position position, const api::Configuration& configuration, api::TermHistory terms);

  bool HasUnsaved() const { return reset_unsaved_ || saving_ < last().index; }
  // Copies into `write` what has not been handed out yet. Call OnSaved once that is durable.
  void TakeUnsaved(api::LogWrite& write);
  void OnSaved() { durable_ = saving_; }

 private:
  void DropFrom(LogIndex first);
  void EndDoubtIfCaughtUp();
  void TrackEntry(const api::Entry& entry);

  Position base_;
  std::deque<api::Entry> entries_;
  uint64_t bytes_ = 0;
  // The last committed one, then those after it.
  std::deque<api::Configuration> configurations_;
  LogIndex committed_{};
  LogIndex durable_{};
  // Entries up to here are durable or on their way to the disk.
  LogIndex saving_{};
  bool reset_unsaved_ = false;

  api::TermHistory terms_;
  bool terms_unsaved_ = true;
  bool voters_unsaved_ = true;
  std::optional<Doubt> doubt_;
};

}  // namespace quorate::raft

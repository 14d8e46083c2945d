#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "member/raft/types.h"

namespace quorate::raft {

// Roughly the memory that an entry takes, and the bytes that it takes to send.
uint64_t EntryBytes(const api::Entry& entry);

// The recent part of the Raft log, in memory, and how much of it is committed and durable. It holds
// the entries after base(). The entries up to base() are committed and applied.
class Log {
 public:
  // Combines the durable `entries` with a state machine that is at `applied` and has
  // `configuration`. The entries are dropped if the state is ahead of them, or comes from a
  // snapshot that contradicts them. There must be no gap between `applied` and the first entry.
  Log(std::deque<api::Entry> entries, Position applied, api::Configuration configuration,
      api::TermHistory terms = {});

  Position base() const { return base_; }
  Position last() const { return entries_.empty() ? base_ : Position::Of(entries_.back()); }
  LogIndex committed() const { return committed_; }
  LogIndex durable() const { return durable_; }
  uint64_t bytes() const { return bytes_; }

  // The newest configuration. It is in effect even if it is not committed.
  const api::Configuration& configuration() const { return configurations_.back(); }
  const api::Configuration& committed_configuration() const { return configurations_.front(); }

  const api::Entry& At(LogIndex index) const;
  // `index` may also be that of base(), or an earlier one that the term history covers.
  Term TermAt(LogIndex index) const;
  bool Contains(Position position) const;

  // The highest index at which this log can match a log that contains `other`.
  LogIndex LastPossibleMatch(Position other) const;

  const api::TermHistory& terms() const { return terms_; }
  // Sets `position` to the index, term and term id of the entry at `index`, which is as for TermAt.
  void Describe(LogIndex index, api::Position& position) const;

  void SetOnDisk(DiskLog on_disk) { on_disk_ = on_disk; }
  // The first entry that can be sent, from memory or from the disk. With `at_any_cost`, that is so
  // even if a snapshot would be cheaper.
  LogIndex FirstToSend(bool at_any_cost) const;
  // The first entry that some member may still need, as the leader last said. Zero if none.
  LogIndex needed_from() const { return needed_from_; }
  void SetNeededFrom(LogIndex index) { needed_from_ = index; }

  // Whether a log with this entry, or with these terms, has forked from our log. That is so if the
  // other log lacks an entry that is committed here, or had a different leader in some term.
  bool Contradicts(const api::Position& theirs) const;
  bool Contradicts(const api::TermHistory& theirs) const;

  // The log on disk once reached `reach`. If the log now ends earlier, the member may have lost
  // entries that it had acknowledged. The log is "in doubt" until it is as up to date again.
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
  // Records that the state machine is durably at `position`, after it installed a snapshot. `terms`
  // is the term history of the snapshot's sender.
  void Restore(Position position, const api::Configuration& configuration, api::TermHistory terms);

  bool HasUnsaved() const { return reset_unsaved_ || saving_ < last().index; }
  // Copies into `write` what no earlier write has taken. Call OnSaved once `write` is durable.
  void TakeUnsaved(api::LogWrite& write);
  void OnSaved() { durable_ = saving_; }

 private:
  void DropFrom(LogIndex first);
  void EndDoubtIfCaughtUp();
  void TrackEntry(const api::Entry& entry);

  Position base_;
  std::deque<api::Entry> entries_;
  uint64_t bytes_ = 0;
  // The last committed configuration, followed by the uncommitted ones.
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
  DiskLog on_disk_;
  LogIndex needed_from_{};
};

}  // namespace quorate::raft

#include "member/raft/log.h"

#include <algorithm>

#include "member/common/base/check.h"
#include "member/raft/term_history.h"

namespace quorate::raft {

uint64_t EntryBytes(const api::Entry& entry) { return 128 + entry.command().size(); }

Log::Log(std::deque<api::Entry> entries, Position applied, api::Configuration configuration,
         api::TermHistory terms)
    : base_(applied),
      entries_(std::move(entries)),
      committed_(applied.index),
      terms_(std::move(terms)) {
  configurations_.push_back(std::move(configuration));
  if (!entries_.empty()) ForgetFrom(terms_, LogIndex{entries_.front().index()});
  for (const api::Entry& entry : entries_) Extend(terms_, entry);
  if (!entries_.empty() && LogIndex{entries_.front().index()} <= applied.index) {
    if (entries_.front().index() == 1) {
      base_ = {};
    } else {
      // The term of the entry before the first is unknown, so the first one becomes the base.
      base_ = Position::Of(entries_.front());
      entries_.pop_front();
    }
    if (!Contains(applied)) {
      entries_.clear();
      base_ = applied;
    }
  }
  QUORATE_CHECK(entries_.empty() || LogIndex{entries_.front().index()} == base_.index + 1,
                "a gap before the log: base={} first={}", Raw(base_.index),
                entries_.front().index());
  for (const api::Entry& entry : entries_) TrackEntry(entry);
  EndAt(terms_, last());
  reset_unsaved_ = entries_.empty();
  durable_ = saving_ = last().index;
}

const api::Entry& Log::At(LogIndex index) const {
  QUORATE_CHECK(index > base_.index && index - base_.index <= entries_.size(),
                "no such entry: index={} base={} last={}", Raw(index), Raw(base_.index),
                Raw(last().index));
  return entries_[index - base_.index - 1];
}

Term Log::TermAt(LogIndex index) const {
  if (index >= base_.index) return index == base_.index ? base_.term : Term{At(index).term()};
  const api::Position* start = TermStartAt(terms_, index);
  QUORATE_CHECK(start != nullptr, "no term is known: index={} base={}", Raw(index),
                Raw(base_.index));
  return Term{start->term()};
}

bool Log::Contains(Position position) const {
  return position.index >= base_.index && position.index <= last().index &&
         TermAt(position.index) == position.term;
}

LogIndex Log::LastPossibleMatch(Position other) const {
  LogIndex index = std::min(other.index, last().index);
  while (index > base_.index && TermAt(index) > other.term) index = index - 1;
  while (index <= base_.index) {
    const api::Position* start = TermStartAt(terms_, index);
    if (start == nullptr || Term{start->term()} <= other.term) break;
    index = LogIndex{start->index()} - 1;
  }
  return index;
}

LogIndex Log::FirstToSend(bool at_any_cost) const {
  const LogIndex in_memory = base_.index + 1;
  if (terms_.starts().empty()) return in_memory;
  // An append names the term of the entry before it. So an empty member is never fed from the disk.
  const LogIndex described = LogIndex{terms_.starts(0).index()} + 1;
  const LogIndex worthwhile = at_any_cost ? LogIndex{} : on_disk_.worthwhile;
  return std::min(in_memory, std::max({on_disk_.first, described, worthwhile}));
}

void Log::Describe(LogIndex index, api::Position& position) const {
  Position{index, TermAt(index)}.CopyTo(position);
  if (const api::Position* start = TermStartAt(terms_, index))
    position.set_term_id(start->term_id());
}

bool Log::Contradicts(const api::Position& theirs) const {
  if (HasOtherLeader(terms_, theirs)) return true;
  // Terms never decrease along a log. That decides the cases that the term history does not cover.
  const auto [index, term] = Position::Of(theirs);
  if (index > committed_) return term < TermAt(committed_);
  const api::Position* start = TermStartAt(terms_, index);
  return start != nullptr ? start->term() != theirs.term() : term > TermAt(committed_);
}

bool Log::Contradicts(const api::TermHistory& theirs) const {
  const api::Position* start = TermStartAt(theirs, committed_);
  if (start != nullptr && Term{start->term()} != TermAt(committed_)) return true;
  return std::ranges::any_of(theirs.starts(),
                             [this](const api::Position& each) { return Contradicts(each); });
}

void Log::SetReach(Position reach, std::vector<MemberId> voters) {
  doubt_ = {reach, std::move(voters)};
  EndDoubtIfCaughtUp();
}

void Log::EndDoubtIfCaughtUp() {
  if (doubt_ && last().Covers(doubt_->reach)) doubt_.reset();
}

void Log::Append(api::Entry entry) {
  const LogIndex index{entry.index()};
  if (index <= last().index) DropFrom(index);
  QUORATE_CHECK(index == last().index + 1 && Term{entry.term()} >= last().term,
                "an entry out of order: index={} term={} last={} last_term={}", entry.index(),
                entry.term(), Raw(last().index), Raw(last().term));
  TrackEntry(entry);
  terms_unsaved_ |= Extend(terms_, entry);
  entries_.push_back(std::move(entry));
  EndDoubtIfCaughtUp();
}

void Log::TrackEntry(const api::Entry& entry) {
  bytes_ += EntryBytes(entry);
  if (entry.has_configuration() && entry.index() > configuration().index()) {
    configurations_.push_back(entry.configuration());
    voters_unsaved_ = true;
  }
}

void Log::DropFrom(LogIndex first) {
  QUORATE_CHECK(first > committed_, "dropping a committed entry: first={} committed={}", Raw(first),
                Raw(committed_));
  while (last().index >= first) {
    bytes_ -= EntryBytes(entries_.back());
    entries_.pop_back();
  }
  while (LogIndex{configuration().index()} >= first) configurations_.pop_back();
  ForgetFrom(terms_, first);
  EndAt(terms_, last());
  terms_unsaved_ = voters_unsaved_ = true;
  saving_ = std::min(saving_, first - 1);
  durable_ = std::min(durable_, first - 1);
}

void Log::CommitThrough(LogIndex index) {
  QUORATE_CHECK(index <= last().index, "committing past the log: index={} last={}", Raw(index),
                Raw(last().index));
  committed_ = std::max(committed_, index);
  while (configurations_.size() > 1 && LogIndex{configurations_[1].index()} <= committed_) {
    configurations_.pop_front();
  }
}

void Log::TrimThrough(LogIndex index) {
  QUORATE_CHECK(index <= committed_, "trimming an uncommitted entry: index={} committed={}",
                Raw(index), Raw(committed_));
  while (base_.index < std::min(index, saving_)) {
    base_ = Position::Of(entries_.front());
    bytes_ -= EntryBytes(entries_.front());
    entries_.pop_front();
  }
}

void Log::Restore(Position position, const api::Configuration& configuration,
                  api::TermHistory terms) {
  if (position.index <= committed_) return;
  // If the log has the snapshot's last entry, later entries may be acknowledged, and must stay.
  if (Contains(position)) return CommitThrough(position.index);
  entries_.clear();
  bytes_ = 0;
  base_ = position;
  on_disk_ = {};
  configurations_ = {configuration};
  committed_ = durable_ = saving_ = position.index;
  terms_ = std::move(terms);
  EndAt(terms_, position);
  reset_unsaved_ = terms_unsaved_ = voters_unsaved_ = true;
  EndDoubtIfCaughtUp();
}

void Log::TakeUnsaved(api::LogWrite& write) {
  if (std::exchange(reset_unsaved_, false)) base_.CopyTo(*write.mutable_reset());
  if (std::exchange(terms_unsaved_, false)) *write.mutable_terms() = terms_;
  if (!doubt_ && std::exchange(voters_unsaved_, false)) {
    for (const api::Member& member : configuration().members()) {
      if (member.role() == api::Member::VOTER) write.add_voters(member.id());
    }
  }
  write.mutable_entries()->Reserve(static_cast<int>(last().index - saving_));
  while (saving_ < last().index) {
    saving_ = saving_ + 1;
    *write.add_entries() = At(saving_);
  }
}

}  // namespace quorate::raft

#include "member/store/backlog.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <limits>

#include "member/store/tables.h"

namespace quorate::store {
namespace {

constexpr size_t kRunNameBytes = 24;
// So that a cap on the bytes also bounds the number of runs and records, which take memory.
constexpr uint64_t kRunOverhead = 256;
constexpr uint64_t kEventOverhead = 16;
constexpr int kMaxWriters = 16;

template <typename List>
void MoveLastToFront(List& list, int most) {
  std::rotate(list.begin(), list.end() - 1, list.end());
  if (list.size() > most) list.RemoveLast();
}

std::string RunName(uint64_t last_index, uint64_t first_time_ms = 0, uint64_t size = 0) {
  std::string name(kRunNameBytes, '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(name.data());
  boost::endian::store_big_u64(bytes, last_index);
  boost::endian::store_big_u64(bytes + 8, first_time_ms);
  boost::endian::store_big_u64(bytes + 16, size);
  return name;
}

void AddRecord(const engine::Mutation& mutation, api::Effects::Effect& effect) {
  api::Effects::Record& record = *effect.add_records();
  record.set_key(mutation.key);
  if (mutation.value) record.set_value(*mutation.value);
}

// Writes that arrive together differ only in index and revision, so one effect can represent them.
bool MergeIfConsecutive(api::Effects::Effect& effect, const admin::v1::Point& next) {
  const admin::v1::Point& first = effect.point();
  const uint32_t distance = effect.successors() + 1;
  const bool succeeds = next.index() == first.index() + distance &&
                        next.revision() == first.revision() + distance &&
                        next.term() == first.term() && next.time_ms() == first.time_ms();
  if (succeeds) effect.set_successors(distance);
  return succeeds;
}

// Sets `run` to the effects after `index`, and undoes MergeIfConsecutive.
void Expand(const api::Effects& stored, uint64_t index, api::Effects& run) {
  run.Clear();
  for (const api::Effects::Effect& effect : stored.effects()) {
    admin::v1::Point point = effect.point();
    if (point.index() > index) {
      api::Effects::Effect& first = *run.add_effects() = effect;
      first.clear_successors();
    }
    for (uint32_t i = 0; i < effect.successors(); ++i) {
      point.set_index(point.index() + 1);
      point.set_revision(point.revision() + 1);
      if (point.index() > index) *run.add_effects()->mutable_point() = point;
    }
  }
}

}  // namespace

// All of these fields are in the record's name, so opening a store need not parse the record.
std::string Backlog::Run::Name() const { return RunName(last_index, first_time_ms, bytes); }

Revision Backlog::NeedsAfter() const {
  return mark_.keeping() ? mark_.released().revision() : std::numeric_limits<Revision>::max();
}

std::optional<uint64_t> Backlog::FirstTimeAfter(uint64_t index) const {
  const auto run = std::ranges::upper_bound(runs_, index, {}, &Run::last_index);
  return run == runs_.end() ? std::nullopt : std::optional(run->first_time_ms);
}

void Backlog::Advance(const api::Entry& entry, Revision revision) {
  admin::v1::Point& head = *mark_.mutable_head();
  head.set_index(entry.index());
  head.set_term(entry.term());
  head.set_revision(revision);
  // In a timeline of format 1, which has no writers, times never go back.
  head.set_time_ms(mark_.writers().empty() ? std::max(head.time_ms(), entry.time_ms())
                                           : entry.time_ms());
  mark_changed_ = true;
}

void Backlog::NoteRun(const api::Entry& entry) {
  if (noted_.effects().empty()) noted_run_ = {.first_time_ms = mark_.head().time_ms()};
  noted_run_.last_index = entry.index();
}

void Backlog::Note(const api::Entry& entry, const Effect& effect) {
  if (!mark_.keeping()) return;
  const auto archived = [](const engine::Mutation& mutation) { return IsArchived(mutation.key); };
  const bool only_keys = !effect.compaction && std::ranges::none_of(effect.mutations, archived);
  if (only_keys && effect.events.empty()) return;
  Advance(entry, effect.revision);
  NoteRun(entry);
  for (const Event& event : effect.events) noted_run_.bytes += event.stored.size() + kEventOverhead;
  if (only_keys && !noted_.effects().empty() &&
      MergeIfConsecutive(*noted_.mutable_effects()->rbegin(), mark_.head())) {
    return;
  }
  // Leases that expire together take a revision each, and each of those can be restored.
  api::Effects::Effect* noted = nullptr;
  const auto part_at = [&](Revision revision) -> api::Effects::Effect& {
    if (noted != nullptr && noted->point().revision() == revision) return *noted;
    noted = noted_.add_effects();
    *noted->mutable_point() = mark_.head();
    noted->mutable_point()->set_revision(revision);
    if (effect.copied_until_ms) noted->set_copied_until_ms(*effect.copied_until_ms);
    return *noted;
  };
  // A standby's entry has many revisions, and a key in any of them may need one of its leases.
  if (!effect.events.empty() && effect.events.front().change.revision != effect.revision) {
    api::Effects::Effect& first = part_at(effect.events.front().change.revision);
    for (const engine::Mutation& mutation : effect.mutations) {
      if (mutation.value && Table{mutation.key.front()} == Table::kLeases)
        AddRecord(mutation, first);
    }
  }
  for (const Event& event : effect.events) part_at(event.change.revision);
  api::Effects::Effect& last = part_at(effect.revision);
  if (effect.compaction) last.set_compact_revision(*effect.compaction);
  for (const engine::Mutation& mutation : effect.mutations) {
    if (archived(mutation)) AddRecord(mutation, last);
  }
}

void Backlog::Drop() {
  *mark_.mutable_released() = mark_.head();
  mark_changed_ = true;
}

void Backlog::Apply(const api::MarkArchive& command, const api::Entry& entry, Revision revision,
                    std::optional<uint64_t> copied_until_ms) {
  mark_changed_ = true;
  if (command.has_release()) {
    const admin::v1::Point& through = command.release().through();
    if (through.index() < mark_.released().index() || through.index() > mark_.head().index())
      return;
    *mark_.mutable_released() = through;
    if (command.release().shipped()) *mark_.mutable_shipped() = through;
    return;
  }
  if (command.has_verified()) {
    *mark_.mutable_verification() = command.verified();
    return;
  }
  if (command.has_heartbeat()) {
    if (!mark_.keeping()) return;
    TakeWriter(command.writer());
    Advance(entry, revision);
    NoteRun(entry);
    api::Effects::Effect& beat = *noted_.add_effects();
    *beat.mutable_point() = mark_.head();
    if (copied_until_ms) beat.set_copied_until_ms(*copied_until_ms);
    return;
  }
  mark_.set_keeping(command.has_start());
  mark_.clear_verification();
  if (command.has_start()) {
    Start(command);
    // Changes before the backlog started are unknown, so no earlier point can be replayed to this
    // one.
    Advance(entry, revision);
  }
  *mark_.mutable_released() = mark_.head();
}

// Only a command of format 2 has a writer.
void Backlog::Start(const api::MarkArchive& command) {
  const bool resumes = command.start() == mark_.timeline();
  if (command.writer() != 0 && !resumes && !mark_.timeline().empty()) {
    admin::v1::Ancestor& parent = *mark_.add_ancestors();
    parent.set_timeline(mark_.timeline());
    const admin::v1::Point& end = command.forked() ? mark_.shipped() : mark_.head();
    if (!command.forked() || mark_.has_shipped()) *parent.mutable_end() = end;
    if (mark_.has_shipped()) *parent.mutable_left_at() = end;
    MoveLastToFront(*mark_.mutable_ancestors(), kMostAncestors);
  }
  if (command.writer() == 0 || !resumes) mark_.clear_shipped();
  TakeWriter(command.writer());
  mark_.set_timeline(command.start());
  if (mark_.family().empty()) mark_.set_family(command.start());
}

void Backlog::TakeWriter(uint64_t writer) {
  auto& writers = *mark_.mutable_writers();
  if (writer == 0 || (!writers.empty() && writers[0].id() == writer)) return;
  if (!writers.empty()) writers[0].set_until(mark_.head().index());
  writers.Add()->set_id(writer);
  MoveLastToFront(writers, kMaxWriters);
}

void Backlog::Keep(const Run& run) {
  runs_.push_back(run);
  bytes_ += run.bytes;
  own_bytes_ += run.own_bytes;
}

void Backlog::FindReleased() {
  while (released_ < runs_.size() && runs_[released_].last_index <= mark_.released().index()) {
    own_bytes_ -= runs_[released_].own_bytes;
    bytes_ -= runs_[released_++].bytes;
  }
}

void Backlog::Commit(int budget) {
  if (!noted_.effects().empty()) {
    std::string encoded = noted_.SerializeAsString();
    // Clearing keeps the memory for the next run, which is too much after a rare large one.
    if (encoded.size() > (64 << 10)) noted_ = {};
    noted_.Clear();
    noted_run_.bytes += encoded.size() + kRunOverhead;
    noted_run_.own_bytes = kRunNameBytes + encoded.size();
    Keep(noted_run_);
    batch_.push_back({RecordKey(Table::kBacklog, noted_run_.Name()), std::move(encoded)});
  }
  if (std::exchange(mark_changed_, false)) Save(batch_, Table::kArchiveMark, "", mark_);
  FindReleased();
  for (; released_ > 0 && budget > 0; --released_, --budget) {
    Erase(batch_, Table::kBacklog, runs_.front().Name());
    runs_.pop_front();
  }
}

absl::Status Backlog::Load(std::string_view name, std::string_view bytes) {
  if (name.size() != kRunNameBytes) return absl::DataLossError("the backlog is malformed");
  const auto* numbers = reinterpret_cast<const unsigned char*>(name.data());
  Keep({boost::endian::load_big_u64(numbers), boost::endian::load_big_u64(numbers + 8),
        boost::endian::load_big_u64(numbers + 16), kRunNameBytes + bytes.size()});
  return absl::OkStatus();
}

absl::Status Backlog::LoadMark(std::string_view bytes) {
  static_assert(Table::kBacklog < Table::kArchiveMark);
  QUORATE_RETURN_IF_ERROR(Parse(bytes, mark_));
  FindReleased();
  return absl::OkStatus();
}

absl::Status ScanBacklog(const engine::Reader& reader, uint64_t index,
                         absl::FunctionRef<bool(api::Effects&)> visit) {
  api::Effects stored;
  api::Effects run;
  absl::Status parsed;
  const auto visit_record = [&](std::string_view key, std::string_view bytes) {
    if (Table{key.front()} != Table::kBacklog) return false;
    parsed = Parse(bytes, stored);
    if (!parsed.ok()) return false;
    Expand(stored, index, run);
    return run.effects().empty() || visit(run);
  };
  QUORATE_RETURN_IF_ERROR(
      reader.Scan(RecordKey(Table::kBacklog, RunName(index + 1)), visit_record));
  return parsed;
}

absl::Status AddHistory(const engine::Reader& reader, Revision after, api::Effects& run) {
  // A revision's records belong to the first effect that has it.
  auto effect = run.mutable_effects()->begin();
  const auto end = run.mutable_effects()->end();
  Revision reached = after;
  std::string next_revision = HistoryKey({after + 1});
  const auto add = [&](std::string_view key, std::string_view bytes) {
    if (key >= next_revision) {
      while (effect != end && effect->point().revision() <= reached) ++effect;
      next_revision = HistoryKey({reached + 2});
      if (effect == end || key != HistoryKey({reached + 1})) return false;
      ++reached;
    }
    api::Effects::Record& record = *effect->add_records();
    record.set_key(key.data(), key.size());
    record.set_value(bytes.data(), bytes.size());
    return true;
  };
  QUORATE_RETURN_IF_ERROR(reader.Scan(HistoryKey({after + 1}), add));
  if (reached == run.effects().rbegin()->point().revision()) return absl::OkStatus();
  return absl::DataLossError(
      fmt::format("the history lacks revision {}, which is not yet shipped", reached + 1));
}

}  // namespace quorate::store

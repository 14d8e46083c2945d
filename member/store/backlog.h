#pragma once

#include <absl/functional/function_ref.h>

#include <deque>
#include <optional>
#include <span>

#include "member/common/api/archive.pb.h"
#include "member/common/api/raft.pb.h"
#include "member/store/history.h"

namespace quorate::store {

// The head of each timeline lists that timeline's own ancestors. So older ancestors are not lost
// while the head is in the archive.
inline constexpr int kMostAncestors = 32;

// The effects of committed entries that are not in the archive yet. The backlog is replicated
// state, so every member has it, even after installing a snapshot. So any leader can continue the
// backup where the last leader stopped.
//
// Changes to keys are already in the history, and a second copy would double the engine's writes.
// So the backlog stores only their revisions, and the history keeps their records.
class Backlog {
 public:
  // Changes are added to `batch`.
  explicit Backlog(engine::Batch& batch) : batch_(batch) {}

  const api::ArchiveMark& mark() const { return mark_; }
  // The size of the effects that are not released, on disk and in memory.
  uint64_t bytes() const { return bytes_; }
  // The size of the backlog's own records, without those in the history. It differs between
  // members.
  uint64_t own_bytes() const { return own_bytes_; }
  // The history's records after this revision must stay in the engine, compacted or not.
  Revision NeedsAfter() const;
  // The time of the first effect after `index`, or of an effect in the same Commit. Unset if there
  // is no such effect.
  std::optional<uint64_t> FirstTimeAfter(uint64_t index) const;

  // What one entry did.
  struct Effect {
    Revision revision;
    std::span<const Event> events;
    std::span<const engine::Mutation> mutations;
    std::optional<Revision> compaction;
    // As in api::Effects::Effect.
    std::optional<uint64_t> copied_until_ms;
  };
  void Note(const api::Entry& entry, const Effect& effect);
  // Gives up the effects that are not yet shipped.
  void Drop();
  void Apply(const api::MarkArchive& command, const api::Entry& entry, Revision revision,
             std::optional<uint64_t> copied_until_ms = {});

  // Stores what was noted, and erases up to `budget` of the records that were released.
  void Commit(int budget);
  bool sweeping() const { return released_ > 0; }

  // For opening a store: each record in order, then the mark.
  absl::Status Load(std::string_view name, std::string_view bytes);
  absl::Status LoadMark(std::string_view bytes);

 private:
  // One record, with the effects of one Commit.
  struct Run {
    uint64_t last_index;
    uint64_t first_time_ms;
    // Includes the run's records in the history.
    uint64_t bytes;
    uint64_t own_bytes = 0;

    std::string Name() const;
  };

  void Advance(const api::Entry& entry, Revision revision);
  void NoteRun(const api::Entry& entry);
  void Start(const api::MarkArchive& command);
  void TakeWriter(uint64_t writer);
  void Keep(const Run& run);
  void FindReleased();

  engine::Batch& batch_;
  api::ArchiveMark mark_;
  bool mark_changed_ = false;
  // The effects since the last Commit.
  api::Effects noted_;
  Run noted_run_{};
  std::deque<Run> runs_;
  // How many of the first runs are released, and wait to be erased.
  size_t released_ = 0;
  uint64_t bytes_ = 0;
  uint64_t own_bytes_ = 0;
};

// Visits the effects after `index` in runs, in order, for as long as `visit` returns true. The runs
// lack the history's records. Any thread may call this function and AddHistory.
absl::Status ScanBacklog(const engine::Reader& reader, uint64_t index,
                         absl::FunctionRef<bool(api::Effects&)> visit);

// Adds the history's records to a run that follows revision `after`.
absl::Status AddHistory(const engine::Reader& reader, Revision after, api::Effects& run);

}  // namespace quorate::store

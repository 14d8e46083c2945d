#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "member/common/api/mvcc.pb.h"
#include "member/engine/engine.h"
#include "member/store/activity.h"
#include "member/store/audit.h"
#include "member/store/author.h"
#include "member/store/key_index.h"
#include "member/store/prefix_meters.h"

namespace quorate::store {

// A change that was just made.
struct Event {
  KeyChange change;
  // The put that this change replaced or deleted. History::Replaced says whether it is still
  // readable.
  std::optional<KeyChange> replaced;
  std::string key;
  // What the engine keeps: the author, and the record.
  std::string stored;

  // An encoded mvccpb::KeyValue. That of a delete has only the key.
  std::string_view record() const {
    return std::string_view(stored).substr(stored.size() - change.bytes);
  }
};

// Where the engine keeps the record of `change`.
std::string HistoryKey(KeyChange change);

// Parses what the engine keeps under `name`, which is its key without the table.
absl::StatusOr<KeyChange> DecodeChange(std::string_view name, std::string_view stored,
                                       mvccpb::KeyValue& record);

// Visits the stored changes from `first` on, in order, on any thread, for as long as `visit`
// returns true. It is given each record both parsed and encoded. Before the compacted revision
// there may or may not be records that compaction has hidden.
using ChangeVisitor = absl::FunctionRef<bool(KeyChange, const mvccpb::KeyValue&, std::string_view)>;
absl::Status ScanChanges(const engine::Reader& reader, KeyChange first, ChangeVisitor visit);
// Like ScanChanges, but the encoded record has its author in front (author.h).
absl::Status ScanStored(const engine::Reader& reader, KeyChange first, ChangeVisitor visit);

// A record, and what the index knows of its bytes: always their size, and for a key's current put
// their checksum.
struct IndexedRecord {
  IndexedRecord(KeyChange change) : change(change) {}
  // `change` must be an element of `entry.changes`.
  IndexedRecord(const KeyEntry& entry, const KeyChange& change)
      : change(change), checksum(&change == &entry.changes.back() ? entry.checksum : 0) {}

  KeyChange change;
  // Zero if it is not known.
  uint64_t checksum = 0;
};

// Reads and verifies a record, on any thread. Every failure is DataLoss.
absl::Status ReadRecord(const engine::Reader& reader, const IndexedRecord& record,
                        std::string& bytes);

// The keys and their past values. Records are stored in revision order, so writing is sequential;
// the index in memory finds them by key.
class History {
 public:
  explicit History(const engine::Reader& reader) : reader_(&reader) {}

  Revision revision() const { return revision_; }
  // Earlier revisions cannot be read. It is -1 before the first compaction.
  Revision compacted() const { return compacted_; }
  const KeyIndex& index() const { return index_; }
  // Like ReadRecord, but they also find what is not written yet.
  absl::Status Read(const IndexedRecord& record, std::string& bytes) const;
  absl::Status Read(const IndexedRecord& record, mvccpb::KeyValue& parsed) const;
  // Checks a record of `key` that ScanChanges has found against the index. A mismatch is DataLoss.
  absl::Status VerifyScanned(std::string_view key, KeyChange change, uint64_t checksum) const;
  // The put whose record is an event's `prev_kv`. Null if there is none, or it is compacted.
  const KeyChange* Replaced(const Event& event) const;
  // Like the above, for an earlier event. It searches the index.
  const KeyChange* Replaced(std::string_view key, Revision revision, bool deleted) const;
  // The live keys that are attached to `lease`.
  const absl::btree_set<std::string>& KeysOf(int64_t lease) const;
  // The size of the records, without those that a sweep has freed.
  uint64_t bytes() const { return bytes_; }
  // The size of the records that a sweep has freed, but that stay in the engine for the backlog.
  uint64_t kept_bytes() const { return kept_bytes_; }
  // The sum of the live records' checksums. It depends on neither compaction nor restarts.
  uint64_t digest() const { return digest_; }
  // The size of all records that were written or loaded. It never falls.
  uint64_t appended_bytes() const { return appended_bytes_; }

  // Set from BeginAudit until ContinueAudit has had the last run.
  const std::optional<Audit>& audit() const { return audit_; }
  void BeginAudit() { audit_.emplace(revision_, digest_); }
  absl::Status ContinueAudit(const AuditRun& run);

  // Counts the changes under `prefix` from now on. It walks their keys once.
  void StartMeter(const std::string& prefix);
  PrefixMeters& meters() { return meters_; }
  const PrefixMeters& meters() const { return meters_; }
  // Does the part of the index's sweep that is under `prefix`, which must be metered.
  void FinishPruningOf(std::string_view prefix);

  // The later puts and deletes are stored with `author`.
  void SetAuthor(const api::Author& author) { EncodeAuthor(author, author_); }
  // Starts a new revision, with the first Put or Delete that follows.
  void BeginRevision() { next_sub_ = 0; }
  // Returns the put that it replaces, if any.
  std::optional<KeyChange> Put(std::string key, std::string value, int64_t lease);
  // Returns the puts that it deletes, in key order.
  std::vector<KeyChange> Delete(KeyRange range);

  // For a standby. Adopt adds a change that the source made, and takes its revision. AdoptAhead
  // leaves the revision alone. Between a gap and the JumpTo that ends it, nothing may be read.
  void Adopt(KeyChange change, const mvccpb::KeyValue& record, std::string_view author);
  void AdoptAhead(KeyChange change, const mvccpb::KeyValue& record, std::string_view author = {});
  void JumpTo(Revision revision, Revision compacted);

  // Hides the revisions before `revision` at once. Sweep then frees their space.
  void Compact(Revision revision);
  bool sweeping() const { return sweep_from_.has_value() || IsNextUnwanted(); }
  // Whether the rest of the sweep waits for a later HoldAfter.
  bool waits_for_image() const { return !sweep_from_ && IsNextUnwanted() && !CanErase(); }
  // No record after `revision` is erased, because an image of the index needs them all.
  void HoldAfter(Revision revision) { hold_after_ = revision; }
  // The changes that are gone from the index, and not yet from the engine.
  const absl::btree_set<KeyChange>& pruned() const { return pruned_; }
  // While this is true, bytes() depends on the sweep's progress, and so differs between members.
  bool pruning() const { return sweep_from_.has_value(); }
  void FinishPruning();
  // Sets what Sweep calls `keep_after`.
  void KeepAfter(Revision revision);
  // Continues to free the space of compacted history, for about `budget` keys and records (at least
  // 1). Records after revision `keep_after` leave the index and bytes(), but stay in the engine for
  // now.
  void Sweep(int budget, Revision keep_after, engine::Batch& batch);

  // The changes since the last call. Their records must be written before the next Read.
  const std::vector<Event>& events() const { return unwritten_; }
  std::vector<Event> TakeEvents() { return std::exchange(unwritten_, {}); }

  void Count(const KeyActivity& activity) { activity_ += activity; }
  // What was done since the last call.
  KeyActivity TakeActivity() { return std::exchange(activity_, {}); }

  // For opening a store: the content of an image if there is one, and then each later record.
  void LoadEntry(const KeyEntry& entry);
  void LoadPruned(KeyChange change) { NotePruned(change); }
  absl::Status Load(std::string_view name, std::string_view stored);
  void SetRevisions(Revision revision, Revision compacted);
  // Call it last, so that compacted records never count in bytes() again.
  void FinishLoading(Revision keep_after);
  void ReadFrom(const engine::Reader& reader) { reader_ = &reader; }

 private:
  bool KeepsReplaced(Revision revision) const { return revision > compacted_; }
  KeyChange NextChange(bool deleted);
  std::optional<std::string> PruneIndex(std::string_view from, int budget);
  void NotePruned(KeyChange change);
  bool IsNextUnwanted() const {
    return !pruned_.empty() && pruned_.begin()->revision <= keep_after_;
  }
  bool CanErase() const { return IsNextUnwanted() && pruned_.begin()->revision <= hold_after_; }
  KeyUpdate Write(const KeyEntry& entry, KeyChange change, const mvccpb::KeyValue& record,
                  std::string_view author);
  KeyUpdate Note(const KeyEntry& entry, KeyChange change, const mvccpb::KeyValue& record,
                 std::string_view bytes);

  const engine::Reader* reader_;
  KeyIndex index_;
  Revision revision_ = 1;
  Revision compacted_ = -1;
  uint32_t next_sub_ = 0;
  std::string author_;
  std::vector<Event> unwritten_;
  KeyActivity activity_;
  absl::flat_hash_map<int64_t, absl::btree_set<std::string>> attached_;
  PrefixMeters meters_;
  uint64_t bytes_ = 0;
  uint64_t kept_bytes_ = 0;
  uint64_t digest_ = 0;
  uint64_t appended_bytes_ = 0;
  // The newest change that LoadEntry has seen.
  KeyChange newest_in_image_;
  std::optional<std::string> sweep_from_;
  absl::btree_set<KeyChange> pruned_;
  Revision keep_after_ = 0;
  Revision hold_after_ = std::numeric_limits<Revision>::max();
  std::optional<Audit> audit_;
  // Reused by Load, to spare an allocation for each record.
  mvccpb::KeyValue loaded_;
};

}  // namespace quorate::store

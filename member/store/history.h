#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "member/api/mvcc.pb.h"
#include "member/engine/engine.h"
#include "member/store/key_index.h"

namespace quorate::store {

// Reads the record of `change`, on any thread. Every failure is DataLoss.
absl::Status ReadChange(const engine::Reader& reader, Change change, mvccpb::KeyValue& record);

// The keys and their past values. Records are stored in revision order, so writing is sequential;
// the index in memory finds them by key.
class History {
 public:
  explicit History(const engine::Reader& reader) : reader_(&reader) {}

  Revision revision() const { return revision_; }
  // Earlier revisions cannot be read. It is -1 before the first compaction.
  Revision compacted() const { return compacted_; }
  const KeyIndex& index() const { return index_; }
  absl::Status Read(Change change, mvccpb::KeyValue& record) const;

  // Starts a new revision, with the first Put or Delete that follows.
  void BeginRevision() { next_sub_ = 0; }
  // Returns the put that it replaces, if any.
  std::optional<Change> Put(std::string key, std::string value, int64_t lease);
  // Returns the puts that it ends, in key order.
  std::vector<Change> Delete(KeyRange range);

  // Hides the revisions before `revision` at once. Sweep then frees their space.
  void Compact(Revision revision);
  bool sweeping() const { return sweep_from_.has_value(); }
  // Goes on freeing space, for about `budget` keys and records. That must be at least 1.
  void Sweep(int budget, engine::Batch& batch);

  // Moves the new records to `batch`, which must be written before the next Read.
  void TakeWrites(engine::Batch& batch);

  // For opening a store: each record in order, then the revisions.
  absl::Status Load(std::string_view name, std::string_view bytes);
  void SetRevisions(Revision revision, Revision compacted);
  void ReadFrom(const engine::Reader& reader) { reader_ = &reader; }

 private:
  Change NextChange(bool deleted);

  const engine::Reader* reader_;
  KeyIndex index_;
  Revision revision_ = 1;
  Revision compacted_ = -1;
  uint32_t next_sub_ = 0;
  std::vector<std::pair<Change, std::string>> unwritten_;
  std::optional<std::string> sweep_from_;
  // Reused by Load, to spare an allocation for each record.
  mvccpb::KeyValue loaded_;
};

}  // namespace quorate::store

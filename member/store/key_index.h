#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "member/common/etcd/key_range.h"
#include "member/common/etcd/revision.h"

namespace quorate::store {

using etcd::KeyRange;
using etcd::KeySet;
using etcd::Revision;

// One put or delete of one key, and so one record of the history.
struct KeyChange {
  Revision revision = 0;
  // The sub-revision: the change's position among the changes of that revision.
  uint32_t sub = 0;
  bool deleted : 1 = false;
  // The size of its record.
  uint32_t bytes : 31 = 0;

  // In the order of the history.
  bool operator<(const KeyChange& other) const {
    return revision != other.revision ? revision < other.revision : sub < other.sub;
  }
};

// All that is known of a key without reading its values.
struct KeyEntry {
  std::string key;
  // Oldest first.
  absl::InlinedVector<KeyChange, 1> changes;
  // As of the last change. All zero if that is a delete.
  Revision create_revision = 0;
  int64_t version = 0;
  int64_t lease = 0;
  uint64_t checksum = 0;

  bool live() const { return !changes.empty() && !changes.back().deleted; }
  // The put that gives the key its value at `revision`, or null if it has none then.
  const KeyChange* PutAt(Revision revision) const;
  // The put that a watcher gets as `prev_kv` for a put or a delete at `revision`, or null. A Txn
  // can change a key twice, so this is the last put before that revision.
  const KeyChange* ReplacedAt(Revision revision, bool by_delete) const;
};

// Every key that has history, in memory and in order.
//
// It is a B+ tree whose nodes know how many live keys they hold, and when that last changed. So a
// count costs O(log n), and at a past revision O(log n) more for each key created or deleted since.
class KeyIndex {
 public:
  struct Node;

  KeyIndex();
  ~KeyIndex();

  const KeyEntry* Find(std::string_view key) const;

  // Calls `edit` on the entry of `key`, which is created if necessary. `edit` must append one
  // change, which must not be older than any other change in the index.
  void Update(std::string_view key, absl::FunctionRef<void(KeyEntry&)> edit);

  // Visits entries in order, deleted keys too, for as long as `visit` returns true.
  void Visit(KeyRange range, absl::FunctionRef<bool(const KeyEntry&)> visit) const;

  // Like Visit, but `prune` may drop changes that compaction has hidden. An entry that is left
  // with none is removed.
  void Prune(KeyRange range, absl::FunctionRef<bool(KeyEntry&)> prune);

  // How many keys of `range` were live at `revision`.
  int64_t Count(KeyRange range, Revision revision) const;

 private:
  std::unique_ptr<Node> root_;
};

}  // namespace quorate::store

// What the key index knows of one key.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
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
  // The size of its record, without the author. etcd's members exchange nothing larger.
  uint32_t bytes : 29 = 0;
  // See author.h.
  uint32_t author_class : 2 = 0;

  // In the order of the history.
  bool operator<(const KeyChange& other) const {
    return revision != other.revision ? revision < other.revision : sub < other.sub;
  }
};

// What a key's last change left. All zero if that is a delete.
struct KeyState {
  Revision create_revision = 0;
  int64_t version = 0;
  int64_t lease = 0;
  // Of the change's record.
  uint64_t checksum = 0;
};

// All that is known of a key without reading its values. It is a view, which is valid until the
// index changes. A visitor's `key` is valid only during its call.
struct KeyEntry : KeyState {
  std::string_view key;
  // Oldest first. Empty if the key has no history.
  std::span<const KeyChange> changes;

  bool live() const { return !changes.empty() && !changes.back().deleted; }
  // The put that gives the key its value at `revision`, or null if it has none then.
  const KeyChange* PutAt(Revision revision) const;
  // The put that a watcher gets as `prev_kv` for a put or a delete at `revision`, or null. A Txn
  // can change a key twice, so this is the last put before that revision.
  const KeyChange* ReplacedAt(Revision revision, bool by_delete) const;
  // How many of the oldest changes no read or watch at `compacted` or later can need.
  size_t CountHidden(Revision compacted) const;
};

struct KeyUpdate {
  KeyChange change;
  KeyState state;
};

using DroppedVisitor = absl::FunctionRef<void(std::string_view key, KeyChange)>;
using KeyUpdater = absl::FunctionRef<KeyUpdate(const KeyEntry& before)>;
// Returns whether to go on.
using KeyVisitor = absl::FunctionRef<bool(const KeyEntry&)>;

}  // namespace quorate::store

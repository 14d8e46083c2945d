#pragma once

#include <absl/container/inlined_vector.h>

#include <string>
#include <vector>

#include "member/store/key_entry.h"

namespace quorate::store {

// A few dozen neighbouring keys of the index, in order. Most of a large member's memory is here,
// so a key stores only the bytes that it does not share with the key before it, and its numbers are
// varints.
class KeyLeaf {
 public:
  size_t size() const { return slots_.size(); }
  // The leaf must not be empty.
  std::string FirstKey() const;

  KeyEntry Find(std::string_view key) const;
  // Visits the entries from `first` on. Returns false if `visit` did.
  bool Visit(std::string_view first, KeyVisitor visit) const;
  int64_t CountLive(Revision revision) const;

  // Adds a change to `key`, which is created if necessary.
  void Append(std::string_view key, KeyUpdater update);
  KeyLeaf TakeUpperHalf();
  // Drops about `budget` of the changes that are hidden at `compacted`, each key's oldest first,
  // and removes the keys that are left with none. Returns how many it dropped: at least `budget`,
  // unless none is left.
  int64_t Prune(Revision compacted, int64_t budget, DroppedVisitor on_dropped);

 private:
  struct Slot {
    absl::InlinedVector<KeyChange, 1> changes;
    uint64_t checksum = 0;
  };
  struct Place;

  Place Locate(std::string_view key) const;
  KeyEntry EntryAt(const Place& place, std::string_view key) const;
  void Insert(const Place& place, std::string_view key, const KeyUpdate& update);
  void Splice(size_t offset, size_t size, std::string_view bytes);
  // A leaf with the keys in the given range of slots that have changes. It takes their slots.
  KeyLeaf Take(size_t begin, size_t end);

  std::vector<Slot> slots_;
  // One item for each slot, as key_leaf.cc describes.
  std::vector<char> items_;
};

}  // namespace quorate::store

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "member/store/key_entry.h"

namespace quorate::store {

// Every key that has history, in memory and in order.
//
// It is a B+ tree whose nodes know how many live keys they hold, and when that last changed. So a
// count costs O(log n), and at a past revision O(log n) more for each key created or deleted since.
class KeyIndex {
 public:
  struct Node;

  KeyIndex();
  ~KeyIndex();

  // An entry without changes if the key has no history.
  KeyEntry Find(std::string_view key) const;
  // Visits entries in order, deleted keys too, for as long as `visit` returns true.
  void Visit(KeyRange range, KeyVisitor visit) const;
  // How many keys of `range` were live at `revision`.
  int64_t Count(KeyRange range, Revision revision) const;

  // Adds a change to `key`. It must not be older than that key's other changes.
  void Append(std::string_view key, KeyUpdater update);
  // Drops the changes that are hidden at `compacted`, from the key `from` on, and each key's oldest
  // first. It stops after about as long as dropping `budget` changes takes (at least 1), and then
  // returns the key from which to go on.
  std::optional<std::string> Prune(std::string_view from, Revision compacted, int64_t budget,
                                   DroppedVisitor on_dropped);

 private:
  std::unique_ptr<Node> root_;
};

}  // namespace quorate::store

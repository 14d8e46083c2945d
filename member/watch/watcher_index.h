#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <random>
#include <string_view>
#include <vector>

#include "member/watch/watcher.h"

namespace quorate::watch {

// Finds the watchers of a key. Adding, removing and each range found cost O(log n) in the number
// of distinct ranges, however they nest or overlap.
//
// It is an interval tree: a treap of ranges in order of their first key, in which each node knows
// the range below it that reaches furthest.
class WatcherIndex {
 public:
  // The watchers of one range.
  struct Group {
    std::vector<Watcher*> watchers;
    // Scratch space in which the hub collects the positions of matching events.
    std::vector<size_t> events;
  };
  struct Node;

  WatcherIndex();
  ~WatcherIndex();

  bool empty() const { return root_ == nullptr; }
  void Add(Watcher& watcher);
  // A group is deleted with its last watcher.
  void Remove(Watcher& watcher);

  // Visits the groups whose range has `key`. `visit` must not add or remove watchers.
  void Match(std::string_view key, absl::FunctionRef<void(Group&)> visit);

 private:
  std::unique_ptr<Node> root_;
  std::minstd_rand priorities_;
};

}  // namespace quorate::watch

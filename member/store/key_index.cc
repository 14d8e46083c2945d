#include "member/store/key_index.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <vector>

#include "member/store/key_leaf.h"

namespace quorate::store {

// A leaf has entries, and any other node has children.
struct KeyIndex::Node {
  // A lower bound for the keys in this node. It is ignored in a first child.
  std::string floor;
  KeyLeaf entries;
  std::vector<Node> children;
  int64_t live = 0;
  // No key in this node was created or deleted after this revision.
  Revision settled = 0;

  bool leaf() const { return children.empty(); }
  size_t size() const { return entries.size() + children.size(); }
};

namespace {

using Node = KeyIndex::Node;

constexpr size_t kFullNode = 64;
// Looking through a leaf that has nothing to drop takes as long as dropping this many changes.
constexpr int64_t kCostOfLeaf = 4;

// The child where `key` belongs.
auto ChildFor(auto& node, std::string_view key) {
  return std::prev(std::partition_point(std::next(node.children.begin()), node.children.end(),
                                        [&](const Node& child) { return child.floor <= key; }));
}

Node SplitOff(Node& node) {
  Node upper{.settled = node.settled};
  if (node.leaf()) {
    upper.entries = node.entries.TakeUpperHalf();
    upper.floor = upper.entries.FirstKey();
    upper.live = upper.entries.CountLive(std::numeric_limits<Revision>::max());
  } else {
    const auto middle = node.children.begin() + std::ssize(node.children) / 2;
    upper.children.assign(std::make_move_iterator(middle),
                          std::make_move_iterator(node.children.end()));
    node.children.erase(middle, node.children.end());
    node.children.shrink_to_fit();
    upper.floor = upper.children.front().floor;
    for (const Node& child : upper.children) upper.live += child.live;
  }
  node.live -= upper.live;
  return upper;
}

// What a change did to the number of live keys.
struct Effect {
  int live;
  Revision revision;
};

Effect Append(Node& node, std::string_view key, KeyUpdater update) {
  Effect effect{};
  if (node.leaf()) {
    node.entries.Append(key, [&](const KeyEntry& before) {
      const KeyUpdate next = update(before);
      effect = {int{!next.change.deleted} - int{before.live()}, next.change.revision};
      return next;
    });
  } else {
    const auto child = ChildFor(node, key);
    effect = Append(*child, key, update);
    if (child->size() == kFullNode) node.children.insert(std::next(child), SplitOff(*child));
  }
  if (effect.live != 0) {
    node.live += effect.live;
    node.settled = std::max(node.settled, effect.revision);
  }
  return effect;
}

// Calls `use` on the leaves from the one where `first` belongs, for as long as it returns true, and
// `leave` on each other node once it is done with that node. Returns whether to go on.
bool WalkLeaves(auto& node, std::string_view first, const auto& use, const auto& leave) {
  if (node.leaf()) return use(node.entries);
  bool more = true;
  for (auto child = ChildFor(node, first); more && child != node.children.end(); ++child) {
    more = WalkLeaves(*child, first, use, leave);
  }
  leave(node);
  return more;
}

// `cut_below` and `cut_above` say whether the node may hold keys outside the range on that side.
int64_t Count(const Node& node, KeyRange range, Revision revision, bool cut_below, bool cut_above) {
  const bool cut = cut_below || cut_above;
  if (!cut && node.settled <= revision) return node.live;
  if (!cut && node.leaf()) return node.entries.CountLive(revision);
  int64_t count = 0;
  if (node.leaf()) {
    node.entries.Visit(range.first(), [&](const KeyEntry& entry) {
      if (range.EndsBefore(entry.key)) return false;
      if (entry.PutAt(revision) != nullptr) ++count;
      return true;
    });
    return count;
  }
  const auto first = cut_below ? ChildFor(node, range.first()) : node.children.begin();
  for (auto child = first;; ++child) {
    const auto next = std::next(child);
    const bool last = next == node.children.end() || (cut_above && range.EndsBefore(next->floor));
    count += Count(*child, range, revision, cut_below && child == first, cut_above && last);
    if (last) return count;
  }
}

}  // namespace

KeyIndex::KeyIndex() : root_(std::make_unique<Node>()) {}
KeyIndex::~KeyIndex() = default;

KeyEntry KeyIndex::Find(std::string_view key) const {
  const Node* node = root_.get();
  while (!node->leaf()) node = &*ChildFor(*node, key);
  return node->entries.Find(key);
}

void KeyIndex::Visit(KeyRange range, KeyVisitor visit) const {
  if (range.single()) {
    if (const KeyEntry entry = Find(range.first()); !entry.changes.empty()) visit(entry);
    return;
  }
  const auto within = [&](const KeyEntry& entry) {
    return !range.EndsBefore(entry.key) && visit(entry);
  };
  WalkLeaves(
      std::as_const(*root_), range.first(),
      [&](const KeyLeaf& leaf) { return leaf.Visit(range.first(), within); }, [](const Node&) {});
}

int64_t KeyIndex::Count(KeyRange range, Revision revision) const {
  return store::Count(*root_, range, revision, /*cut_below=*/true, /*cut_above=*/!range.open());
}

void KeyIndex::Append(std::string_view key, KeyUpdater update) {
  store::Append(*root_, key, update);
  if (root_->size() < kFullNode) return;
  Node root{.live = root_->live, .settled = root_->settled};
  Node upper = SplitOff(*root_);
  root.children.push_back(std::move(*root_));
  root.children.push_back(std::move(upper));
  *root_ = std::move(root);
}

std::optional<std::string> KeyIndex::Prune(std::string_view from, Revision compacted,
                                           int64_t budget, DroppedVisitor on_dropped) {
  std::optional<std::string> rest;
  const auto prune = [&](KeyLeaf& leaf) {
    if (budget > 0) budget -= leaf.Prune(compacted, budget, on_dropped);
    if (budget <= 0 && leaf.size() > 0) rest = leaf.FirstKey();
    budget -= kCostOfLeaf;
    return !rest;
  };
  WalkLeaves(*root_, from, prune, [](Node& node) {
    std::erase_if(node.children, [](const Node& child) { return child.size() == 0; });
  });
  return rest;
}

}  // namespace quorate::store

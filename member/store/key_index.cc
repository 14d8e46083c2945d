#include "member/store/key_index.h"

#include <algorithm>
#include <iterator>
#include <vector>

namespace quorate::store {

// A leaf has entries, and any other node has children.
struct KeyIndex::Node {
  // A lower bound for the keys in this node. It is ignored in a first child.
  std::string floor;
  std::vector<KeyEntry> entries;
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

// The child where `key` belongs.
auto ChildFor(auto& node, std::string_view key) {
  return std::prev(std::partition_point(std::next(node.children.begin()), node.children.end(),
                                        [&](const Node& child) { return child.floor <= key; }));
}

auto FirstEntryFrom(auto& node, std::string_view key) {
  // A leaf is seldom in the CPU cache, and a binary search would wait for each cache line in turn.
  for (const KeyEntry& entry : node.entries) __builtin_prefetch(&entry.key);
  return std::ranges::partition_point(node.entries,
                                      [&](const KeyEntry& entry) { return entry.key < key; });
}

template <typename T>
std::vector<T> TakeUpperHalf(std::vector<T>& items) {
  const auto middle = items.begin() + items.size() / 2;
  std::vector<T> upper(std::make_move_iterator(middle), std::make_move_iterator(items.end()));
  items.erase(middle, items.end());
  items.shrink_to_fit();
  return upper;
}

Node SplitOff(Node& node) {
  Node upper{.entries = TakeUpperHalf(node.entries),
             .children = TakeUpperHalf(node.children),
             .settled = node.settled};
  upper.floor = upper.leaf() ? upper.entries.front().key : upper.children.front().floor;
  upper.live = std::ranges::count_if(upper.entries, &KeyEntry::live);
  for (const Node& child : upper.children) upper.live += child.live;
  node.live -= upper.live;
  return upper;
}

// What an update did to the number of live keys.
struct Effect {
  int live;
  Revision revision;
};

Effect Update(Node& node, std::string_view key, absl::FunctionRef<void(KeyEntry&)> edit) {
  Effect effect{};
  if (node.leaf()) {
    auto entry = FirstEntryFrom(node, key);
    if (entry == node.entries.end() || entry->key != key) {
      entry = node.entries.insert(entry, KeyEntry{.key = std::string(key)});
    }
    const bool was_live = entry->live();
    edit(*entry);
    effect = {int{entry->live()} - int{was_live}, entry->changes.back().revision};
  } else {
    const auto child = ChildFor(node, key);
    effect = Update(*child, key, edit);
    if (child->size() == kFullNode) node.children.insert(std::next(child), SplitOff(*child));
  }
  if (effect.live != 0) {
    node.live += effect.live;
    node.settled = effect.revision;
  }
  return effect;
}

// Returns whether to go on after this node. Calls `leave` on each node once it is done with it.
bool Walk(auto& node, KeyRange range, const auto& visit, const auto& leave) {
  bool more = true;
  if (node.leaf()) {
    for (auto entry = FirstEntryFrom(node, range.first()); more && entry != node.entries.end();
         ++entry) {
      more = !range.EndsBefore(entry->key) && visit(*entry);
    }
  } else {
    for (auto child = ChildFor(node, range.first()); more && child != node.children.end();
         ++child) {
      more = Walk(*child, range, visit, leave);
    }
  }
  leave(node);
  return more;
}

// `cut_below` and `cut_above` say whether the node may hold keys outside the range on that side.
int64_t Count(const Node& node, KeyRange range, Revision revision, bool cut_below, bool cut_above) {
  if (!cut_below && !cut_above && node.settled <= revision) return node.live;
  int64_t count = 0;
  if (node.leaf()) {
    for (auto entry = cut_below ? FirstEntryFrom(node, range.first()) : node.entries.begin();
         entry != node.entries.end() && !(cut_above && range.EndsBefore(entry->key)); ++entry) {
      count += entry->PutAt(revision) != nullptr ? 1 : 0;
    }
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

const KeyChange* KeyEntry::PutAt(Revision revision) const {
  const KeyChange* after = std::ranges::upper_bound(changes, revision, {}, &KeyChange::revision);
  return after == changes.begin() || after[-1].deleted ? nullptr : &after[-1];
}

const KeyChange* KeyEntry::ReplacedAt(Revision revision, bool by_delete) const {
  const KeyChange* first = std::ranges::lower_bound(changes, revision, {}, &KeyChange::revision);
  // A put that follows a delete in its own revision creates the key, and so replaces nothing.
  const bool recreates = !by_delete && first != changes.end() && first->deleted;
  return recreates || first == changes.begin() || first[-1].deleted ? nullptr : &first[-1];
}

KeyIndex::KeyIndex() : root_(std::make_unique<Node>()) {}
KeyIndex::~KeyIndex() = default;

const KeyEntry* KeyIndex::Find(std::string_view key) const {
  const Node* node = root_.get();
  while (!node->leaf()) node = &*ChildFor(*node, key);
  const auto entry = FirstEntryFrom(*node, key);
  return entry != node->entries.end() && entry->key == key ? &*entry : nullptr;
}

void KeyIndex::Update(std::string_view key, absl::FunctionRef<void(KeyEntry&)> edit) {
  store::Update(*root_, key, edit);
  if (root_->size() < kFullNode) return;
  Node root{.live = root_->live, .settled = root_->settled};
  Node upper = SplitOff(*root_);
  root.children.push_back(std::move(*root_));
  root.children.push_back(std::move(upper));
  *root_ = std::move(root);
}

void KeyIndex::Visit(KeyRange range, absl::FunctionRef<bool(const KeyEntry&)> visit) const {
  if (!range.single()) {
    Walk(std::as_const(*root_), range, visit, [](const Node&) {});
  } else if (const KeyEntry* entry = Find(range.first())) {
    visit(*entry);
  }
}

void KeyIndex::Prune(KeyRange range, absl::FunctionRef<bool(KeyEntry&)> prune) {
  Walk(*root_, range, prune, [](Node& node) {
    std::erase_if(node.entries, [](const KeyEntry& entry) { return entry.changes.empty(); });
    std::erase_if(node.children, [](const Node& child) { return child.size() == 0; });
    if (node.entries.size() < node.entries.capacity() / 4) node.entries.shrink_to_fit();
  });
}

int64_t KeyIndex::Count(KeyRange range, Revision revision) const {
  return store::Count(*root_, range, revision, /*cut_below=*/true, /*cut_above=*/!range.open());
}

}  // namespace quorate::store

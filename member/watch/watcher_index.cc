#include "member/watch/watcher_index.h"

#include <optional>
#include <string>
#include <tuple>

namespace quorate::watch {

struct WatcherIndex::Node {
  std::string first;
  // The first key past the range, if there is one.
  std::optional<std::string> limit;
  uint64_t priority = 0;
  Group group;
  std::unique_ptr<Node> left;
  std::unique_ptr<Node> right;
  const Node* furthest = this;

  bool EndsBefore(std::string_view key) const { return limit && key >= *limit; }
};

namespace {

using Node = WatcherIndex::Node;
using Tree = std::unique_ptr<Node>;
using Bounds = std::tuple<std::string_view, const std::optional<std::string>&>;

Bounds BoundsOf(const Node& node) { return {node.first, node.limit}; }

void Refresh(Node& node) {
  node.furthest = &node;
  for (const Node* child : {node.left.get(), node.right.get()}) {
    if (child == nullptr || !node.furthest->limit) continue;
    if (!child->furthest->EndsBefore(*node.furthest->limit)) node.furthest = child->furthest;
  }
}

// Makes the child on the side `near` the root. `far` is the other side.
void Rotate(Tree& tree, Tree Node::* near, Tree Node::* far) {
  Tree child = std::move((*tree).*near);
  (*tree).*near = std::move((*child).*far);
  Refresh(*tree);
  (*child).*far = std::move(tree);
  tree = std::move(child);
}

Node& FindOrInsert(Tree& tree, const Bounds& bounds, uint64_t priority) {
  if (!tree) {
    tree = std::make_unique<Node>();
    std::tie(tree->first, tree->limit) = bounds;
    tree->priority = priority;
    return *tree;
  }
  const auto order = bounds <=> BoundsOf(*tree);
  if (order == 0) return *tree;
  const auto near = order < 0 ? &Node::left : &Node::right;
  const auto far = order < 0 ? &Node::right : &Node::left;
  Node& found = FindOrInsert((*tree).*near, bounds, priority);
  if (((*tree).*near)->priority > tree->priority) Rotate(tree, near, far);
  Refresh(*tree);
  return found;
}

// All of `left` sorts before all of `right`.
Tree Join(Tree left, Tree right) {
  if (!left) return right;
  if (!right) return left;
  if (left->priority > right->priority) {
    left->right = Join(std::move(left->right), std::move(right));
    Refresh(*left);
    return left;
  }
  right->left = Join(std::move(left), std::move(right->left));
  Refresh(*right);
  return right;
}

void Erase(Tree& tree, const Bounds& bounds, const Watcher& watcher) {
  if (const auto order = bounds <=> BoundsOf(*tree); order != 0) {
    Erase(order < 0 ? tree->left : tree->right, bounds, watcher);
    return Refresh(*tree);
  }
  std::vector<Watcher*>& watchers = tree->group.watchers;
  watchers.back()->slot = watcher.slot;
  watchers[watcher.slot] = watchers.back();
  watchers.pop_back();
  if (watchers.empty()) tree = Join(std::move(tree->left), std::move(tree->right));
}

void Visit(Node* node, std::string_view key, absl::FunctionRef<void(WatcherIndex::Group&)> visit) {
  for (; node != nullptr && !node->furthest->EndsBefore(key); node = node->right.get()) {
    Visit(node->left.get(), key, visit);
    if (key < node->first) return;
    if (!node->EndsBefore(key)) visit(node->group);
  }
}

}  // namespace

WatcherIndex::WatcherIndex() = default;
WatcherIndex::~WatcherIndex() = default;

void WatcherIndex::Add(Watcher& watcher) {
  const std::optional<std::string> limit = watcher.range().Limit();
  Group& group = FindOrInsert(root_, {watcher.key, limit}, priorities_()).group;
  watcher.slot = group.watchers.size();
  group.watchers.push_back(&watcher);
}

void WatcherIndex::Remove(Watcher& watcher) {
  const std::optional<std::string> limit = watcher.range().Limit();
  Erase(root_, {watcher.key, limit}, watcher);
}

void WatcherIndex::Match(std::string_view key, absl::FunctionRef<void(Group&)> visit) {
  Visit(root_.get(), key, visit);
}

}  // namespace quorate::watch

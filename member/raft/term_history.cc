#include "member/raft/term_history.h"

#include <algorithm>

namespace quorate::raft {
namespace {

// The history travels with each vote request.
constexpr int kTermsKept = 512;

}  // namespace

const api::Position* TermStartAt(const api::TermHistory& terms, LogIndex index) {
  const auto later =
      std::ranges::upper_bound(terms.starts(), Raw(index), {}, &api::Position::index);
  return later == terms.starts().begin() ? nullptr : &*std::prev(later);
}

bool HasOtherLeader(const api::TermHistory& terms, const api::Position& position) {
  const auto start =
      std::ranges::lower_bound(terms.starts(), position.term(), {}, &api::Position::term);
  return start != terms.starts().end() && start->term() == position.term() &&
         start->term_id() != 0 && position.term_id() != 0 && start->term_id() != position.term_id();
}

bool Extend(api::TermHistory& terms, const api::Entry& entry) {
  auto& starts = *terms.mutable_starts();
  if (starts.empty() || starts.rbegin()->term() != entry.term()) {
    if (starts.size() == kTermsKept) starts.DeleteSubrange(0, 1);
    Position::Of(entry).CopyTo(*starts.Add());
  } else if (starts.rbegin()->term_id() != 0 || entry.term_id() == 0) {
    return false;
  }
  starts.rbegin()->set_term_id(entry.term_id());
  return true;
}

void ForgetFrom(api::TermHistory& terms, LogIndex index) {
  auto& starts = *terms.mutable_starts();
  while (!starts.empty() && LogIndex{starts.rbegin()->index()} >= index) starts.RemoveLast();
}

void EndAt(api::TermHistory& terms, Position last) {
  ForgetFrom(terms, last.index + 1);
  const api::Position* start = TermStartAt(terms, last.index);
  if (start != nullptr && Term{start->term()} == last.term) return;
  terms.Clear();
  if (last.index != LogIndex{}) last.CopyTo(*terms.add_starts());
}

}  // namespace quorate::raft

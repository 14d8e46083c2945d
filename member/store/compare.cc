#include "member/store/compare.h"

#include <compare>

namespace quorate::store {
namespace {

using etcdserverpb::Compare;

bool Satisfies(Compare::CompareResult wanted, std::strong_ordering order) {
  switch (wanted) {
    case Compare::EQUAL:
      return std::is_eq(order);
    case Compare::GREATER:
      return std::is_gt(order);
    case Compare::LESS:
      return std::is_lt(order);
    case Compare::NOT_EQUAL:
      return std::is_neq(order);
    default:
      return true;
  }
}

// An entry with no changes stands for a missing key.
absl::StatusOr<bool> HoldsFor(const History& history, const Compare& compare,
                              const KeyEntry& entry) {
  const Compare::CompareResult wanted = compare.result();
  switch (compare.target()) {
    case Compare::VERSION:
      return Satisfies(wanted, entry.version <=> compare.version());
    case Compare::CREATE:
      return Satisfies(wanted, entry.create_revision <=> compare.create_revision());
    case Compare::MOD:
      return Satisfies(
          wanted, (entry.live() ? entry.changes.back().revision : 0) <=> compare.mod_revision());
    case Compare::LEASE:
      return Satisfies(wanted, entry.lease <=> compare.lease());
    case Compare::VALUE: {
      if (!entry.live()) return false;
      mvccpb::KeyValue record;
      QUORATE_RETURN_IF_ERROR(history.Read({entry, entry.changes.back()}, record));
      return Satisfies(wanted, record.value() <=> compare.value());
    }
    default:
      return Satisfies(wanted, std::strong_ordering::equal);
  }
}

absl::StatusOr<bool> Holds(const History& history, const Compare& compare) {
  std::optional<absl::StatusOr<bool>> holds;
  history.index().Visit(KeyRange::Of(compare), [&](const KeyEntry& entry) {
    if (!entry.live()) return true;
    holds = HoldsFor(history, compare, entry);
    return holds->value_or(false);
  });
  return holds ? *holds : HoldsFor(history, compare, KeyEntry{});
}

}  // namespace

absl::StatusOr<bool> ComparesHold(const History& history, const etcdserverpb::TxnRequest& request) {
  for (const Compare& compare : request.compare()) {
    QUORATE_ASSIGN_OR_RETURN(const bool holds, Holds(history, compare));
    if (!holds) return false;
  }
  return true;
}

}  // namespace quorate::store

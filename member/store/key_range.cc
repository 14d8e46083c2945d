#include "member/store/key_range.h"

#include <algorithm>

namespace quorate::store {

std::optional<std::string> KeyRange::Limit() const {
  if (open()) return std::nullopt;
  return single() ? std::string(key_).append(kOpenEnd) : std::string(end_);
}

void KeySet::Add(KeyRange range) {
  if (range.empty()) return;
  Span joined{std::string(range.first()), range.Limit()};
  const auto begin = std::ranges::partition_point(
      spans_, [&](const Span& span) { return span.limit && *span.limit < joined.first; });
  auto end = begin;
  for (; end != spans_.end() && (!joined.limit || end->first <= *joined.limit); ++end) {
    joined.first = std::min(joined.first, end->first);
    if (joined.limit && (!end->limit || *end->limit > *joined.limit)) joined.limit = end->limit;
  }
  spans_.insert(spans_.erase(begin, end), std::move(joined));
}

bool KeySet::Covers(KeyRange range) const {
  const auto span = std::ranges::partition_point(
      spans_, [&](const Span& span) { return span.limit && *span.limit <= range.first(); });
  if (span == spans_.end() || span->first > range.first()) return false;
  return !span->limit || range.EndsBefore(*span->limit);
}

}  // namespace quorate::store

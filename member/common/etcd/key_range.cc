#include "member/common/etcd/key_range.h"

#include <iterator>
#include <utility>

namespace quorate::etcd {

std::optional<std::string> KeyRange::Limit() const {
  if (open()) return std::nullopt;
  return single() ? std::string(key_).append(kOpenEnd) : std::string(end_);
}

std::string PrefixEnd(std::string_view prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  if (end.empty()) return std::string(1, '\0');
  ++end.back();
  return end;
}

void KeySet::Add(KeyRange range) {
  if (!range.empty()) Join(std::string(range.first()), range.Limit());
}

void KeySet::Add(KeySet other) {
  if (other.spans_.size() > spans_.size()) spans_.swap(other.spans_);
  for (auto& [first, limit] : other.spans_) Join(first, std::move(limit));
}

void KeySet::Join(std::string first, std::optional<std::string> limit) {
  const auto reaches = [](Spans::iterator span, const std::string& key) {
    return !span->second || *span->second >= key;
  };
  const auto extend = [](Spans::iterator span, std::optional<std::string>& to) {
    if (span->second && (!to || *to > *span->second)) span->second = std::move(to);
  };
  auto span = spans_.upper_bound(first);
  if (span != spans_.begin() && reaches(std::prev(span), first)) {
    extend(--span, limit);
  } else {
    span = spans_.emplace_hint(span, std::move(first), std::move(limit));
  }
  auto next = std::next(span);
  for (; next != spans_.end() && reaches(span, next->first); next = spans_.erase(next)) {
    extend(span, next->second);
  }
}

KeySet::Spans::const_iterator KeySet::SpanFrom(std::string_view key) const {
  const auto next = spans_.upper_bound(key);
  if (next == spans_.begin()) return next;
  const auto before = std::prev(next);
  return !before->second || *before->second > key ? before : next;
}

bool KeySet::Covers(KeyRange range) const {
  const auto span = SpanFrom(range.first());
  if (span == spans_.end() || span->first > range.first()) return false;
  return !span->second || range.EndsBefore(*span->second);
}

bool KeySet::CoversAll(const absl::btree_set<std::string>& keys) const {
  for (auto key = keys.begin(); key != keys.end();) {
    const auto span = SpanFrom(*key);
    if (span == spans_.end() || span->first > *key) return false;
    key = span->second ? keys.lower_bound(*span->second) : keys.end();
  }
  return true;
}

bool KeySet::CoversAny(const std::set<std::string_view>& keys) const {
  for (auto key = keys.begin(); key != keys.end();) {
    const auto span = SpanFrom(*key);
    if (span == spans_.end()) return false;
    if (span->first <= *key) return true;
    key = keys.lower_bound(span->first);
  }
  return false;
}

}  // namespace quorate::etcd

#pragma once

#include <absl/container/btree_set.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace quorate::etcd {

// A range of keys, in the form that etcd's requests use. It does not own the bytes.
class KeyRange {
 public:
  // An empty `range_end` means `key` alone, and one zero byte means every key from `key` on.
  explicit KeyRange(std::string_view key, std::string_view range_end = {})
      : key_(key), end_(range_end) {}

  static KeyRange Of(const auto& request) { return KeyRange(request.key(), request.range_end()); }
  static KeyRange From(std::string_view key) { return KeyRange(key, kOpenEnd); }

  std::string_view first() const { return key_; }
  bool single() const { return end_.empty(); }
  bool open() const { return end_ == kOpenEnd; }
  bool empty() const { return EndsBefore(key_); }

  // Whether `key`, and so every later key, is past the range.
  bool EndsBefore(std::string_view key) const {
    return single() ? key > key_ : !open() && key >= end_;
  }
  bool Contains(std::string_view key) const { return key >= key_ && !EndsBefore(key); }

  // The first key past the range, if there is one.
  std::optional<std::string> Limit() const;

 private:
  static constexpr std::string_view kOpenEnd{"\0", 1};

  std::string_view key_;
  std::string_view end_;
};

// The `range_end` for the keys that start with `prefix`.
std::string PrefixEnd(std::string_view prefix);

// A union of ranges. Ranges that touch or overlap are merged.
class KeySet {
 public:
  void Add(KeyRange range);
  bool Covers(KeyRange range) const;
  size_t span_count() const { return spans_.size(); }

  // These take time in proportion to the smaller of the two sets.
  void Add(KeySet other);
  bool CoversAll(const absl::btree_set<std::string>& keys) const;
  bool CoversAny(const std::set<std::string_view>& keys) const;

 private:
  // From each span's first key to the first key past it, if there is one.
  using Spans = std::map<std::string, std::optional<std::string>, std::less<>>;

  void Join(std::string first, std::optional<std::string> limit);
  // The span that holds `key`, or else the next one.
  Spans::const_iterator SpanFrom(std::string_view key) const;

  // No two spans touch.
  Spans spans_;
};

}  // namespace quorate::etcd

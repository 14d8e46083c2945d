#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace quorate::store {

// Keys as etcd's requests name them. It refers to the request's bytes.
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

  // Whether `key`, and so every later one, is past the range.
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

// A union of ranges. Those that touch or overlap join up.
class KeySet {
 public:
  void Add(KeyRange range);
  bool Covers(KeyRange range) const;

 private:
  struct Span {
    std::string first;
    std::optional<std::string> limit;
  };

  // In order, with a gap between each two.
  std::vector<Span> spans_;
};

}  // namespace quorate::store

#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string_view>

namespace quorate::engine {

// The most recently added records, in a ring buffer of fixed size. A lookup touches two places in
// memory, and a record needs no allocation. In return, any record may be dropped at any time: when
// the ring wraps around to it, or when other keys need its slot. Use it from one thread at a time.
class RecordCache {
 public:
  // Counts the bytes that were ever added, so it also serves as a time.
  using Position = uint64_t;

  // It takes its memory from the system only as it fills.
  explicit RecordCache(size_t bytes);

  Position end() const { return end_; }

  // Finds only what was added while end() was below `before`. The view lasts until the next change.
  std::optional<std::string_view> Find(std::string_view key, Position before) const;

  // Prefetches the memory for a later Add or Drop of `key`.
  void Prefetch(std::string_view key) const;
  void Add(std::string_view key, std::string_view value);
  void Drop(std::string_view key) { Vacate(key); }
  void Clear() { start_ = end_; }

 private:
  struct Slot {
    Position position : 54;
    // Some bits of the key's hash.
    uint64_t tag : 10;
  };
  using Bucket = std::array<Slot, 8>;

  Slot& Vacate(std::string_view key);

  const size_t capacity_;
  const std::unique_ptr<char[]> ring_;
  const size_t bucket_count_;
  const std::unique_ptr<Bucket[], decltype(&std::free)> buckets_;
  // Records before this position may be overwritten. It is never zero, which marks an unused slot.
  Position start_;
  Position end_;
};

}  // namespace quorate::engine

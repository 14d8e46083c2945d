#include "member/engine/record_cache.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "member/common/base/check.h"
#include "member/common/base/hash.h"

namespace quorate::engine {
namespace {

// A record is this, its key and its value. It never wraps round the end of the ring.
struct RecordSizes {
  uint32_t key;
  uint32_t value;
};

constexpr size_t kRingBytesPerBucket = 1024;
// One large record must not push out many small ones.
constexpr size_t kFewestRecords = 32;
constexpr size_t kLargePageBytes = 2 << 20;
constexpr int kTagShift = 54;

}  // namespace

RecordCache::RecordCache(size_t bytes)
    : capacity_(bytes),
      ring_(std::make_unique_for_overwrite<char[]>(bytes)),
      bucket_count_(1 + bytes / kRingBytesPerBucket),
      buckets_(static_cast<Bucket*>(std::calloc(bucket_count_, sizeof(Bucket))), std::free),
      start_(bytes),
      end_(bytes) {
  QUORATE_CHECK(bytes > 0 && buckets_ != nullptr, "cannot make a cache: bytes={}", bytes);
  // Huge pages avoid most page faults and TLB misses. An idle member never reaches the first huge
  // page.
  void* pages = ring_.get() + std::min(bytes, kLargePageBytes);
  size_t rest = bytes - std::min(bytes, kLargePageBytes);
  if (std::align(kLargePageBytes, 1, pages, rest) != nullptr) madvise(pages, rest, MADV_HUGEPAGE);
}

std::optional<std::string_view> RecordCache::Find(std::string_view key, Position before) const {
  const uint64_t hash = Checksum(key);
  for (const Slot slot : buckets_[hash % bucket_count_]) {
    if (slot.tag != hash >> kTagShift || slot.position < start_ || slot.position >= before)
      continue;
    const char* record = &ring_[slot.position % capacity_];
    RecordSizes sizes{};
    std::memcpy(&sizes, record, sizeof sizes);
    record += sizeof sizes;
    if (std::string_view(record, sizes.key) == key) {
      return std::string_view(record + sizes.key, sizes.value);
    }
  }
  return std::nullopt;
}

void RecordCache::Prefetch(std::string_view key) const {
  __builtin_prefetch(&buckets_[Checksum(key) % bucket_count_]);
}

// Returns an unused slot for `key`, whose record is then gone: at most one slot in use has its tag.
RecordCache::Slot& RecordCache::Vacate(std::string_view key) {
  const uint64_t hash = Checksum(key);
  const uint64_t tag = hash >> kTagShift;
  const auto worth = [&](Slot slot) { return slot.tag == tag ? 0 : 1 + Position{slot.position}; };
  Slot& slot = *std::ranges::min_element(buckets_[hash % bucket_count_], {}, worth);
  slot.position = 0;
  slot.tag = tag;
  return slot;
}

void RecordCache::Add(std::string_view key, std::string_view value) {
  Slot& slot = Vacate(key);
  const size_t size = sizeof(RecordSizes) + key.size() + value.size();
  if (size > capacity_ / kFewestRecords) return;
  if (const size_t room = capacity_ - end_ % capacity_; room < size) end_ += room;
  slot.position = end_;
  char* record = &ring_[end_ % capacity_];
  const RecordSizes sizes{static_cast<uint32_t>(key.size()), static_cast<uint32_t>(value.size())};
  std::memcpy(record, &sizes, sizeof sizes);
  std::ranges::copy(value, std::ranges::copy(key, record + sizeof sizes).out);
  end_ += size;
  start_ = std::max(start_, end_ - capacity_);
}

}  // namespace quorate::engine

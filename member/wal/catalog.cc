#include "member/wal/catalog.h"

#include <algorithm>
#include <ranges>

namespace quorate::wal {
namespace {

auto NewestFirst(const std::deque<Segment>& segments, size_t count) {
  return std::ranges::subrange(segments.rbegin(),
                               segments.rbegin() + static_cast<ptrdiff_t>(count));
}

}  // namespace

size_t Catalog::Usable() const {
  size_t count = 0;
  for (auto segment = segments_.rbegin(); segment != segments_.rend(); ++segment) {
    if (segment->number + count != segments_.back().number || segment->number == lost_) break;
    ++count;
    if (segment->reset) break;
  }
  return count;
}

std::optional<Catalog::Location> Catalog::Locate(LogIndex index) const {
  const std::lock_guard lock(mutex_);
  LogIndex end = kNoEntry;
  for (const Segment& segment : NewestFirst(segments_, Usable())) {
    if (segment.first <= index) return Location{segment, end};
    end = std::min(end, segment.first);
  }
  return std::nullopt;
}

LogIndex Catalog::FirstWithin(uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  LogIndex first = kNoEntry;
  uint64_t sum = 0;
  for (const Segment& segment : NewestFirst(segments_, Usable())) {
    first = std::min(first, segment.first);
    sum += segment.bytes;
    if (sum > bytes) break;
  }
  return first;
}

uint64_t Catalog::BytesFrom(LogIndex index) const {
  const std::lock_guard lock(mutex_);
  uint64_t sum = 0;
  for (const Segment& segment : NewestFirst(segments_, Usable())) {
    sum += segment.bytes;
    if (segment.first <= index) break;
  }
  return sum;
}

uint64_t Catalog::KeptBytes() const {
  const std::lock_guard lock(mutex_);
  uint64_t sum = 0;
  for (size_t i = 0; i < kept_; ++i) sum += segments_[i].bytes;
  return sum;
}

bool Catalog::OldestIsNeeded(const Retention& retention) const {
  if (Usable() < segments_.size()) return false;
  uint64_t sum = segments_.front().bytes;
  for (const Segment& later : NewestFirst(segments_, segments_.size() - 1)) {
    if (later.first <= retention.from) return false;
    sum += later.bytes;
  }
  return sum <= retention.max_bytes;
}

bool Catalog::HasSurplus(const Retention& retention) const {
  const std::lock_guard lock(mutex_);
  return kept_ > 0 && !OldestIsNeeded(retention);
}

void Catalog::NoteLost(uint64_t number) {
  const std::lock_guard lock(mutex_);
  lost_ = std::max(lost_, std::optional(number));
}

void Catalog::AddKept(const std::vector<Segment>& kept) {
  const std::lock_guard lock(mutex_);
  segments_.insert(segments_.begin(), kept.begin(), kept.end());
  kept_ += kept.size();
}

void Catalog::Add(uint64_t number) {
  const std::lock_guard lock(mutex_);
  segments_.push_back({.number = number});
}

void Catalog::Track(const api::LogWrite& write, uint64_t end) {
  const std::lock_guard lock(mutex_);
  Segment& segment = segments_.back();
  segment.bytes = end;
  if (write.has_reset()) {
    segment.reset = true;
    segment.first = LogIndex{write.reset().index()} + 1;
  }
  const auto& entries = write.entries();
  if (!entries.empty()) segment.first = std::min(segment.first, LogIndex{entries[0].index()});
  const uint64_t last = entries.empty() ? write.reset().index() : entries.rbegin()->index();
  segment.highest = std::max(segment.highest, LogIndex{last});
}

Segment Catalog::OldestInUse() const {
  const std::lock_guard lock(mutex_);
  return segments_[kept_];
}

bool Catalog::DropOldestInUse(const Retention& retention) {
  const std::lock_guard lock(mutex_);
  if (kept_ > 0 || OldestIsNeeded(retention)) return false;
  segments_.pop_front();
  return true;
}

void Catalog::KeepOldestInUse() {
  const std::lock_guard lock(mutex_);
  segments_[kept_++].kept = true;
}

std::optional<Segment> Catalog::TakeSurplus(const Retention& retention) {
  const std::lock_guard lock(mutex_);
  if (kept_ == 0 || OldestIsNeeded(retention)) return std::nullopt;
  const Segment oldest = segments_.front();
  segments_.pop_front();
  --kept_;
  return oldest;
}

}  // namespace quorate::wal

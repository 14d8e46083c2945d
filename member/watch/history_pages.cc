#include "member/watch/history_pages.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "member/common/base/hash.h"

namespace quorate::watch {
namespace {

constexpr size_t kPageBytes = 256 << 10;
constexpr size_t kPageEvents = 1000;
constexpr size_t kCacheBytes = 8 << 20;
// Trim visits every page, so bound their number: each counts as at least this size.
constexpr size_t kMinPageBytes = 16 << 10;
// Looking at this many events is cheaper than sorting.
constexpr size_t kShortScan = 32;

size_t Cost(const HistoryPage& page) { return std::max(page.bytes(), kMinPageBytes); }

}  // namespace

absl::Status HistoryPage::Read(const engine::Reader& reader, Revision last) {
  absl::Status status = store::ScanChanges(
      reader, {first_},
      [&](store::KeyChange change, const mvccpb::KeyValue& record, std::string_view bytes) {
        if (full() && change.revision > last_) last = std::min(last, change.revision - 1);
        if (change.revision > last) return false;
        if (!change.deleted) unverified_.push_back({size(), change, Checksum(bytes)});
        Add(etcd::EncodedEvent(change.revision, change.deleted, record.key(), bytes));
        return true;
      });
  // A restore leaves revisions that have no events.
  last_ = last;
  return status;
}

absl::Status HistoryPage::Verify(const store::History& history) {
  for (const auto& [position, change, checksum] : std::exchange(unverified_, {})) {
    QUORATE_RETURN_IF_ERROR(history.VerifyScanned(events_[position].key, change, checksum));
  }
  return absl::OkStatus();
}

void HistoryPage::Add(etcd::EncodedEvent event) {
  last_ = event.revision;
  bytes_ += event.bytes();
  events_.push_back(std::move(event));
}

void HistoryPage::SetPrevious(size_t position, std::string record) {
  bytes_ += record.size();
  events_[position].previous = std::move(record);
}

bool HistoryPage::full() const { return bytes_ >= kPageBytes || events_.size() >= kPageEvents; }

void HistoryPage::SortByKey() {
  const auto sorted = std::ssize(by_key_);
  by_key_.resize(events_.size());
  const auto added = by_key_.begin() + sorted;
  std::iota(added, by_key_.end(), sorted);
  const auto before = [&](size_t a, size_t b) { return events_[a].key < events_[b].key; };
  std::stable_sort(added, by_key_.end(), before);
  std::inplace_merge(by_key_.begin(), added, by_key_.end(), before);
}

std::vector<size_t> HistoryPage::Select(const Watcher& watcher) {
  const etcd::KeyRange range = watcher.range();
  const size_t from =
      std::ranges::lower_bound(events_, watcher.next, {}, &etcd::EncodedEvent::revision) -
      events_.begin();
  std::vector<size_t> selected;
  if (events_.size() - from <= kShortScan) {
    for (size_t i = from; i < events_.size(); ++i) {
      if (range.Contains(events_[i].key) && watcher.event_options.Wants(events_[i]))
        selected.push_back(i);
    }
    return selected;
  }
  SortByKey();
  const auto first = std::ranges::partition_point(
      by_key_, [&](size_t i) { return events_[i].key < range.first(); });
  const auto last = std::partition_point(
      first, by_key_.end(), [&](size_t i) { return !range.EndsBefore(events_[i].key); });
  std::copy_if(first, last, std::back_inserter(selected),
               [&](size_t i) { return i >= from && watcher.event_options.Wants(events_[i]); });
  // The events of one key are in order already.
  if (!range.single()) std::ranges::sort(selected);
  return selected;
}

std::shared_ptr<HistoryPage> PageCache::Find(Revision revision) {
  const auto after = pages_.upper_bound(revision);
  if (after == pages_.begin()) return nullptr;
  Entry& entry = std::prev(after)->second;
  if (entry.page->last() < revision) return nullptr;
  entry.used = ++uses_;
  found_last_ = entry.page->first();
  return entry.page;
}

Revision PageCache::EndOfGap(Revision revision, Revision last) const {
  const auto after = pages_.upper_bound(revision);
  return after == pages_.end() ? last : std::min(last, after->first - 1);
}

void PageCache::Add(std::shared_ptr<HistoryPage> page) {
  const Revision first = page->first();
  pages_[first] = {std::move(page), ++uses_};
}

HistoryPage& PageCache::Tail(Revision revision) {
  if (!pages_.empty()) {
    HistoryPage& newest = *pages_.rbegin()->second.page;
    if (newest.last() == revision - 1 && !newest.full()) return newest;
  }
  Add(std::make_shared<HistoryPage>(revision));
  return *pages_.rbegin()->second.page;
}

void PageCache::Clear() {
  std::erase_if(pages_, [](const auto& entry) { return entry.second.page.use_count() == 1; });
}

void PageCache::Trim() {
  size_t bytes = 0;
  for (const auto& [first, entry] : pages_) bytes += Cost(*entry.page);
  while (bytes > kCacheBytes) {
    auto oldest = pages_.end();
    for (auto i = pages_.begin(); i != pages_.end(); ++i) {
      if (i->first == found_last_ || i->second.page.use_count() > 1) continue;
      if (oldest == pages_.end() || i->second.used < oldest->second.used) oldest = i;
    }
    if (oldest == pages_.end()) return;
    bytes -= Cost(*oldest->second.page);
    pages_.erase(oldest);
  }
}

}  // namespace quorate::watch

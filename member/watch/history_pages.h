// Pages of history in memory, shared by all watchers that are behind.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "member/common/base/status.h"
#include "member/engine/engine.h"
#include "member/store/history.h"
#include "member/watch/watcher.h"

namespace quorate::watch {

// Every event of the revisions from `first` to `last`, in order.
class HistoryPage {
 public:
  explicit HistoryPage(Revision first) : first_(first), last_(first - 1) {}

  // Reads from the engine until the page is full or has reached `last`. Any thread may call it.
  absl::Status Read(const engine::Reader& reader, Revision last);
  // Checks the puts that Read has found against the index. A mismatch is DataLoss.
  absl::Status Verify(const store::History& history);
  // A revision must not be split between pages, even if the page becomes too large.
  void Add(etcd::EncodedEvent event);
  void SetPrevious(size_t position, std::string record);

  Revision first() const { return first_; }
  Revision last() const { return last_; }
  bool full() const;
  size_t bytes() const { return bytes_; }
  size_t size() const { return events_.size(); }
  const etcd::EncodedEvent& operator[](size_t position) const { return events_[position]; }

  // The positions, in order, of the events that `watcher` still needs.
  std::vector<size_t> Select(const Watcher& watcher);

 private:
  struct ScannedPut {
    size_t position;
    store::KeyChange change;
    uint64_t checksum;
  };

  void SortByKey();

  Revision first_;
  Revision last_;
  std::vector<etcd::EncodedEvent> events_;
  // Positions in key order, so that thousands of narrow watchers need not each scan the page.
  std::vector<size_t> by_key_;
  std::vector<ScannedPut> unverified_;
  size_t bytes_ = 0;
};

// Pages that do not overlap, within a fixed budget of memory.
class PageCache {
 public:
  // Null if no page has `revision`.
  std::shared_ptr<HistoryPage> Find(Revision revision);
  // The last revision, from `revision` on and up to `last`, before the next page.
  Revision EndOfGap(Revision revision, Revision last) const;

  void Add(std::shared_ptr<HistoryPage> page);
  // The page for the events of `revision`, which must be newer than all cached revisions.
  HistoryPage& Tail(Revision revision);

  // Evicts the least recently used pages until the rest fit. It keeps the pages that are referenced
  // elsewhere, and the page that Find last returned. So a revision that is larger than the cache
  // stays.
  void Trim();
  // Evicts all pages that are not referenced elsewhere. Reading a referenced page again would
  // double its memory.
  void Clear();

 private:
  struct Entry {
    std::shared_ptr<HistoryPage> page;
    uint64_t used;
  };

  std::map<Revision, Entry> pages_;
  uint64_t uses_ = 0;
  Revision found_last_ = 0;
};

}  // namespace quorate::watch

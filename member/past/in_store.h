// Answers `log` and `undelete` from the store. The key index is walked on the event loop, and the
// records are then read on any thread, from a view that was taken before the walk.
#pragma once

#include <optional>
#include <queue>
#include <stop_token>
#include <string>
#include <vector>

#include "member/past/changes.h"

namespace quorate::past {

// Finds the newest changes of a range.
class ChangeSearch {
 public:
  ChangeSearch(const LogRequest& request, const store::History& history);

  // Looks at about `budget` keys and changes, and returns true when it has seen all. The store may
  // change between two calls.
  bool Continue(const store::History& history, int64_t budget);
  absl::StatusOr<LogResponse> Read(const engine::Reader& view, const std::stop_token& stop);

 private:
  struct Newer {
    bool operator()(KeyChange a, KeyChange b) const { return b < a; }
  };

  int64_t Add(const store::KeyEntry& entry);

  const LogRequest request_;
  const Revision newest_;
  const KeyChange end_;
  Revision compacted_ = 0;
  std::optional<std::string> next_key_;
  // One more than the limit, with the oldest on top.
  std::priority_queue<KeyChange, std::vector<KeyChange>, Newer> found_;
};

// The keys of a range at one revision, as far as one response holds them.
class KeyPage {
 public:
  static absl::StatusOr<KeyPage> Find(const store::History& history, KeyRange range,
                                      Revision revision);
  absl::StatusOr<ReadPastResponse> Read(const engine::Reader& view) const;

 private:
  Revision revision_ = 0;
  std::vector<store::IndexedRecord> puts_;
  std::string next_key_;
};

// Reads all of the history from `compacted` on, because only that shows whether a clock went back.
// It fails as TimeCut does.
absl::StatusOr<Revision> RevisionAt(const engine::Reader& view, Revision compacted,
                                    uint64_t time_ms, const std::stop_token& stop);

}  // namespace quorate::past

#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "member/follow/leader/event_records.h"

namespace quorate::follow {

// The watchers on one stream that together give every revision of a source. No I/O.
//
// etcd sends a watcher that has fallen behind at most 1,000 revisions in 100 ms, so under heavier
// writes it never catches up. Further watchers, the lanes, therefore begin 1,000 revisions apart,
// and each is cancelled where the next begins.
class WatchLanes {
 public:
  static constexpr store::Revision kBatchRevisions = 1000;

  // `records` starts at the revision `first` too.
  WatchLanes(store::Revision first, EventRecords& records);

  // Fails as EventRecords::Add does.
  absl::Status Add(etcdserverpb::WatchResponse response);
  // What must be sent on the stream.
  std::vector<etcdserverpb::WatchRequest> TakeRequests() { return std::exchange(requests_, {}); }

 private:
  struct Lane {
    int64_t id = 0;
    store::Revision first = 0;
    // Until the lanes before this one have ended.
    std::deque<etcdserverpb::WatchResponse> waiting;
  };

  void Open(store::Revision first);
  void Cancel(const Lane& lane);
  void Widen(const etcdserverpb::WatchResponse& response);
  absl::Status Drain();

  EventRecords& records_;
  // In order of revision. The first feeds the records.
  std::deque<Lane> lanes_;
  std::vector<etcdserverpb::WatchRequest> requests_;
  // The first revision that the records do not have whole.
  store::Revision next_;
  int64_t last_id_ = 0;
  size_t waiting_bytes_ = 0;
  // Of the last lane, since it last sent a whole batch.
  size_t batch_bytes_ = 0;
};

}  // namespace quorate::follow

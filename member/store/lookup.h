#pragma once

#include <optional>
#include <string>

#include "member/common/api/kv.pb.h"
#include "member/common/etcd/encoded_range.h"
#include "member/store/encoded_kvs.h"
#include "member/store/history.h"

namespace quorate::store {

// Refuses a revision that is compacted or has not come yet.
absl::Status CheckRevision(const History& history, Revision revision);

// Whether the Range leaves out keys by their revisions.
bool HasFilters(const etcdserverpb::RangeRequest& request);
bool InKeyOrder(const etcdserverpb::RangeRequest& request);
// Whether the Range needs no more keys than its limit.
bool StopsAtLimit(const etcdserverpb::RangeRequest& request);

// A Range in two phases. The first walks the index. Finish then reads the values, and may run later
// or on another thread, because a record never changes.
//
// The request's revision must be readable. `request` and `response` must outlive this object.
class Lookup {
 public:
  // The keys of the index that one stretch of a walk visits, which takes about a millisecond.
  static constexpr int64_t kKeysPerStretch = 16384;

  // Walks the whole range.
  Lookup(const History& history, const etcdserverpb::RangeRequest& request,
         etcdserverpb::RangeResponse& response);
  // These two walk only the first stretch. A chunk's Range must be in key order, without filters.
  Lookup(const History& history, const etcdserverpb::RangeRequest& request,
         etcd::EncodedRange& response);
  Lookup(const History& history, const etcdserverpb::RangeRequest& request,
         etcd::RangeChunk& response);

  // While this is true, call Continue. The history may change in between.
  bool walking() const { return resume_at_.has_value(); }
  // Walks the next stretch. It fails if the revision at which the walk began is no longer readable.
  absl::Status Continue(const History& history);

  // How many records Finish will read or parse.
  size_t records() const { return NeedsMessages() ? found_ : kvs_.unread(); }
  // At most how much memory the response will take, with the keys that are found so far.
  uint64_t bytes() const;
  // The same if the keys are parsed or printed as JSON, which the caller may yet do.
  uint64_t expanded_bytes() const;

  // Call it once, after the walk. The reader must have the records of the walk's last stretch.
  absl::Status Finish(RecordReader read);

 private:
  Lookup(const History& history, const etcdserverpb::RangeRequest& request,
         etcdserverpb::RangeResponse& response, Pieces* encoded, etcd::RangeChunk* chunk);

  bool NeedsMessages() const;
  void Walk(const History& history, KeyRange range);

  const etcdserverpb::RangeRequest* request_;
  etcdserverpb::RangeResponse* response_;
  // Where the keys go. Null if they are added to `response_`.
  Pieces* encoded_;
  etcd::RangeChunk* chunk_;
  Revision revision_;
  std::optional<std::string> resume_at_;
  int64_t found_ = 0;
  EncodedKvs kvs_;
};

}  // namespace quorate::store

#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "member/common/api/kv.pb.h"
#include "member/store/history.h"

namespace quorate::store {

// Refuses a revision that is compacted or has not come yet.
absl::Status CheckRevision(const History& history, Revision revision);

// Whether the Range leaves out keys by their revisions.
bool HasFilters(const etcdserverpb::RangeRequest& request);
bool InKeyOrder(const etcdserverpb::RangeRequest& request);
// Whether the Range needs no more keys than its limit.
bool StopsAtLimit(const etcdserverpb::RangeRequest& request);

// A Range in two phases. The constructor walks the index, which is quick. Finish reads the values,
// and may run later or on another thread, because a record never changes.
class Lookup {
 public:
  using Reader = absl::FunctionRef<absl::Status(KeyChange, mvccpb::KeyValue&)>;

  // The request's revision must be readable. `request` and `response` must outlive this object.
  //
  // `chunk_bytes` is for a Range in key order and without filters. If the lookup reaches that size
  // before the request's limit, it stops there and sets `more`. `count` then counts only its keys.
  Lookup(const History& history, const etcdserverpb::RangeRequest& request,
         etcdserverpb::RangeResponse& response, uint64_t chunk_bytes = UINT64_MAX);

  // How many records Finish will read.
  size_t size() const { return puts_.size(); }
  // At most how much memory the response will take.
  uint64_t bytes() const { return bytes_; }
  absl::Status Finish(Reader read) const;

 private:
  const etcdserverpb::RangeRequest* request_;
  etcdserverpb::RangeResponse* response_;
  absl::InlinedVector<KeyChange, 1> puts_;
  uint64_t bytes_ = 0;
};

}  // namespace quorate::store

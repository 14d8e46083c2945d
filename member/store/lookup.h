#pragma once

#include <absl/container/inlined_vector.h>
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
//
// A keys-only Range takes its answer from the index. It reads only the records of keys that have
// changed since its revision.
class Lookup {
 public:
  using Reader = absl::FunctionRef<absl::Status(KeyChange, mvccpb::KeyValue&)>;

  // The request's revision must be readable. `request` and `response` must outlive this object.
  //
  // `chunk_bytes` is for a Range in key order and without filters. If the lookup reaches that size
  // before the request's limit, it stops there and sets `more`. `count` then counts only its keys.
  Lookup(const History& history, const etcdserverpb::RangeRequest& request,
         etcdserverpb::RangeResponse& response, uint64_t chunk_bytes = UINT64_MAX);

  // How many keys Finish will handle.
  size_t size() const { return puts_.size(); }
  // At most how much memory the response will take.
  uint64_t bytes() const { return bytes_; }
  absl::Status Finish(Reader read) const;

 private:
  // A record without its value. A version of zero means that the index no longer has it.
  struct Summary {
    size_t key_offset;
    size_t key_size;
    Revision create_revision;
    int64_t version;
    int64_t lease;
  };

  void Summarize(const KeyEntry& entry, const KeyChange& put);
  absl::Status Fill(size_t position, Reader read, mvccpb::KeyValue& record) const;

  const etcdserverpb::RangeRequest* request_;
  etcdserverpb::RangeResponse* response_;
  absl::InlinedVector<KeyChange, 1> puts_;
  // One for each put if the response needs no values, and otherwise none.
  std::vector<Summary> summaries_;
  std::string summary_keys_;
  uint64_t bytes_ = 0;
};

}  // namespace quorate::store

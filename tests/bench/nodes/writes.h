// The writes of an API server: each put is in a Txn that compares the key's mod_revision.
#pragma once

#include <cstdint>
#include <vector>

#include "member/common/api/kv.pb.h"
#include "tests/bench/nodes/resources.h"
#include "tests/bench/workloads.h"

namespace quorate::bench {

// Both are 0 for a key that does not exist.
struct Stored {
  int64_t mod_revision = 0;
  int64_t version = 0;
};

// Adds the comparison, and the put of the object's next version.
void AddWrite(const Resource& resource, uint64_t number, const Stored& stored,
              etcdserverpb::TxnRequest& request);

// Creates the objects of the nodes from `first` up to `end`, about 32 KB in each request. Larger
// requests would burden etcd, which keeps thousands of them in memory.
class ObjectFill final : public Workload {
 public:
  ObjectFill(const std::vector<Resource>& resources, uint64_t first, uint64_t end);

  Call Next() override;

  bool all_sent() const { return sent_ == count_; }
  // Of the keys and values so far.
  uint64_t bytes() const { return bytes_; }

 private:
  const uint64_t first_;
  std::vector<std::pair<Resource, Scatter>> orders_;
  // For each of one node's objects, its resource's place in `orders_`.
  std::vector<size_t> turns_;
  uint64_t count_ = 0;
  uint64_t sent_ = 0;
  uint64_t bytes_ = 0;
  etcdserverpb::TxnRequest request_;
  etcdserverpb::TxnResponse reply_;
};

}  // namespace quorate::bench

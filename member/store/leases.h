#pragma once

#include <absl/container/btree_map.h>

#include <utility>
#include <vector>

#include "member/common/api/command.pb.h"
#include "member/common/api/storage.pb.h"
#include "member/common/base/ids.h"
#include "member/store/history.h"

namespace quorate::store {

// The leases that exist. Their deadlines are not replicated: only the leader's Lessor has them.
class Leases {
 public:
  static constexpr uint64_t kBytesEach = 64;
  static constexpr int64_t kMaxTtl = 9'000'000'000;

  // Changes are added to `batch`. Ending a lease deletes its keys from `history`.
  Leases(engine::Batch& batch, History& history) : batch_(batch), history_(history) {}

  const absl::btree_map<int64_t, api::LeaseRecord>& all() const { return records_; }
  // Null if there is no such lease.
  const api::LeaseRecord* Find(int64_t id) const;
  uint64_t bytes() const { return kBytesEach * records_.size(); }

  absl::Status Grant(const etcdserverpb::LeaseGrantRequest& request, LogIndex index,
                     Revision after);
  // Deletes the lease's keys in one revision.
  absl::Status Revoke(int64_t id);
  // `term` is that of the entry that holds the decisions.
  absl::Status ApplyDecisions(const api::LeaseDecisions& decisions, Term term);

  // For a standby, whose leases are those of its source. The source deletes a lease's keys in a
  // revision of their own, so the lease stays until that has arrived.
  void Adopt(int64_t id, int64_t ttl, LogIndex index, Revision after);
  // The lease has lost its last key at `revision`. A standby cannot see whether it has ended there,
  // and whether its id then went to another.
  void MayHaveEnded(int64_t id, Revision revision);
  void DropIfUnused(int64_t id);

  // The next leader starts every lease from its full TTL.
  void ForgetCheckpoints();

  // Whether leases that came with imported data wait for the cluster to be ready for their holders.
  bool held() const { return held_; }
  bool IsHeld(int64_t id) const { return held_ && Find(id) != nullptr && Find(id)->index() == 0; }
  void Hold(bool held);

  // The leases that were granted, ended or started afresh since the last call.
  std::vector<int64_t> TakeChanged() { return std::exchange(changed_, {}); }
  LeaseActivity TakeActivity() { return std::exchange(activity_, {}); }
  absl::Status Load(std::string_view bytes);

 private:
  engine::Batch& batch_;
  History& history_;
  absl::btree_map<int64_t, api::LeaseRecord> records_;
  std::vector<int64_t> changed_;
  LeaseActivity activity_;
  bool held_ = false;
};

}  // namespace quorate::store

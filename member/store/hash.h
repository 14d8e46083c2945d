#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "member/store/store.h"

namespace quorate::store {

// The key under which etcd would store `change`: in its hashes and in its snapshot files.
std::string EtcdRevisionKey(KeyChange change);

// The CRC-32C of the history up to a revision, as etcd's HashKV computes it. It is the same on
// every member that has the same compacted revision, however far its sweep has come.
class HistoryHash {
 public:
  // On the loop, where it does no work. `revision` must be readable.
  HistoryHash(const Store& store, Revision revision);

  // Any thread may call it. `everything` also includes leases, alarms, users and roles.
  absl::StatusOr<uint32_t> Compute(bool everything) const;

 private:
  // The records at or before the compacted revision that count, in order.
  absl::StatusOr<std::vector<KeyChange>> Kept() const;

  std::shared_ptr<const engine::Reader> view_;
  Revision revision_;
  Revision compacted_;
};

}  // namespace quorate::store

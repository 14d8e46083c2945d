#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "member/engine/crc32c.h"
#include "member/store/store.h"

namespace quorate::store {

// The key under which etcd would store `change`: in its hashes and in its snapshot files.
std::string EtcdRevisionKey(KeyChange change);

// The CRC-32C of the history up to a revision, as etcd's HashKV computes it. It is the same on
// every member that has the same compacted revision, however far its sweep has come.
//
// It takes 16 bytes of memory for each record since the compacted revision. While the engine still
// holds compacted records, it takes that for every record.
class HistoryHash {
 public:
  // On the loop, where it does no work. `revision` must be readable.
  // With `bump`, it is the hash of an etcd that `--bump-revision` has left an empty record in, at
  // that revision. etcd counts the record as a live key for ever.
  HistoryHash(const Store& store, Revision revision, Revision bump = 0);

  // Of only the keys that are live at `revision`, so it is the same however the view was compacted.
  HistoryHash(std::shared_ptr<const engine::Reader> view, Revision revision)
      : view_(std::move(view)),
        revision_(revision),
        compacted_(revision),
        bump_(0),
        replacing_from_(0) {}

  // Any thread may call it. `everything` also includes leases, alarms, users and roles.
  absl::StatusOr<uint32_t> Compute(bool everything) const;

 private:
  // Adds the history to `crc`. Of the puts up to the compacted revision, those count that are live
  // at `live_at`. Returns whether any key is live then.
  absl::StatusOr<bool> AddHistory(Revision live_at, engine::Crc32c& crc) const;

  std::shared_ptr<const engine::Reader> view_;
  Revision revision_;
  Revision compacted_;
  Revision bump_;
  // No record before this revision replaces or deletes another record in the view.
  Revision replacing_from_;
};

}  // namespace quorate::store

// Removes the key of a cancelled or failed Lock or Campaign call from its queue.
//
// All calls with the same lease share one key, even on different members, and a clean-up can run at
// any time after its call. It must not delete a key that another call needs. The key's name and
// value must stay as in etcd, so the calls coordinate through the key's version:
//
// - A call that finds an existing key writes it again. So at version 1 only the creator uses the
//   key, and its clean-up deletes the key immediately.
// - Otherwise the clean-up marks the key for removal by making the version even. It deletes the key
//   some time later, unless another call has written the key since.
// - A waiting call that sees an even version writes the key, and does not acquire the lock before
//   that.
// - A lock holder has no open call that could write, so the key at the head of the queue is never
//   marked. Instead, a call acquires a key above version 1 only by writing it. So such a key has no
//   holder if it has not been written since it was last seen behind another key.
#pragma once

#include <string>

#include "member/common/api/kv.pb.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::service {

// `key` is any version that the call has seen. No call had acquired it at the mod_revision
// `unheld_at`, which may be zero. Call this when the call has no write in progress. After a
// failure, as under NOSPACE, it begins again for as long as the key exists.
void CleanUpKey(replica::Replica& replica, const std::string& name, const mvccpb::KeyValue& key,
                int64_t unheld_at);

// The `unheld_at` of a key that was seen behind another key.
int64_t UnheldAt(const replica::Replica& replica, const mvccpb::KeyValue& key);

// Whether a call that waits on `key` must write the key to keep it.
inline bool IsMarkedForRemoval(const mvccpb::KeyValue& key) { return key.version() % 2 == 0; }

// Raises the version of `key`, and keeps its value and lease.
etcdserverpb::PutRequest Touch(const std::string& key);

}  // namespace quorate::service

// Takes the key of a Lock or Campaign that has ended out of its queue.
//
// All calls with one lease share one key, on whichever members they run, and a clean-up can arrive
// any time after its call. It must not take the key from another call. The key's version says who
// may need it, so that its name and value stay as etcd has them:
//
// - A call that finds the key there writes it again. So at version 1 the key is its creator's
//   alone, who deletes it at once.
// - Otherwise the call that leaves makes the version even, which asks whether anyone still waits,
//   and deletes the key if nobody has written it a while later.
// - A call that waits answers an even version with a write, and does not win before that.
// - A holder has no call left to answer with, so nobody asks about a key that heads the queue.
#pragma once

#include <string>

#include "member/common/api/kv.pb.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::service {

// `key` is as the call saw it, at any time. Start it once the call has no write under way. If a
// step fails, the key goes with its lease.
void CleanUpKey(replica::Replica& replica, const std::string& name, const mvccpb::KeyValue& key);

// Whether a call that waits on `key` must write it, or lose it.
inline bool IsMarkedForRemoval(const mvccpb::KeyValue& key) { return key.version() % 2 == 0; }

// Raises the version of `key`, and keeps its value and lease.
etcdserverpb::PutRequest Touch(const std::string& key);

}  // namespace quorate::service

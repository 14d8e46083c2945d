#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "operator/kube/cache_entry.h"
#include "operator/kube/client.h"

namespace quorate::kube {

struct CacheOptions {
  Selection selection;
  // Drops what is not needed from each object, to save memory. It must keep the name, namespace
  // and resourceVersion. metadata.managedFields is always dropped.
  std::function<void(Json&)> trim;
  // Called on the cache's thread once the cache shows the change, also for the first list. `before`
  // is null for a new object. `after` is null for an object that was deleted or left the selection.
  // Not called if only the resourceVersion and trimmed fields changed. The callback may read any
  // cache.
  std::function<void(const Object& before, const Object& after)> on_change;
  // Names the group of an object, for InGroup.
  std::function<std::string(const Json&)> group_of;
  // See CacheEntry.
  bool compressed = false;
};

// A local copy of the selected objects of one kind, like a client-go informer. A thread lists and
// watches them, and retries after any failure. Any thread may read the cache.
//
// The cache can be stale: it lags behind the API server, even after our own writes, and for as long
// as the server is unreachable. This includes each object's resourceVersion. So read from the API
// server before a destructive step.
class Cache {
 public:
  // Starts the thread. The destructor stops it, and no callback runs after that.
  Cache(const Client& client, const Kind& kind, CacheOptions options);

  // Blocks until the first list is complete. Before that, an object that is not in the cache may
  // still exist. Returns false if `stop` is requested first.
  bool WaitUntilSynced(const std::stop_token& stop = {}) const;

  const Kind& kind() const { return kind_; }
  // How many lists and watches have failed so far.
  int64_t errors() const { return errors_; }

  // Null if the cache has no such object.
  Object Find(const Key& key) const { return Read(FindEntry(key)); }
  CacheEntryPtr FindEntry(const Key& key) const;

  // These results are sorted by namespace, then by name.
  std::vector<Object> All() const;
  std::vector<CacheEntryPtr> AllEntries() const;
  std::vector<CacheEntryPtr> InGroup(const std::string& ns, const std::string& group) const;
  std::map<Key, std::string> Uids() const;

 private:
  void Run(const std::stop_token& stop);
  absl::Status Relist(const Client& client);
  absl::Status WatchChanges(const Client& client);
  CacheEntryPtr MakeEntry(Json object) const;
  void Put(const Key& key, const CacheEntryPtr& after);
  void Notify(const CacheEntryPtr& before, const CacheEntryPtr& after) const;

  const Client client_;
  const Kind kind_;
  const CacheOptions options_;
  std::string version_;  // Where the next watch starts. Empty if a list is needed first.
  std::atomic<int64_t> errors_ = 0;

  mutable std::mutex mutex_;
  mutable std::condition_variable_any became_synced_;
  std::map<Key, CacheEntryPtr> objects_;
  std::map<Key, std::set<std::string>> groups_;  // The names in each namespace's groups.
  bool synced_ = false;

  std::jthread thread_;
};

}  // namespace quorate::kube

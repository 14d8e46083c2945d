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

#include "operator/kube/client.h"
#include "operator/kube/stored.h"

namespace quorate::kube {

struct CacheOptions {
  Selection selection;
  // Drops what is not needed from each object, to save memory. It must keep the name, namespace
  // and resourceVersion. metadata.managedFields is always dropped.
  std::function<void(Json&)> trim;
  // Called on the cache's thread once the cache shows the change, also for the first list. `before`
  // is null for a new object, and `after` for one that is gone or left the selection. It is not
  // called if only the resourceVersion and trimmed fields changed. It may read any cache.
  std::function<void(const Object& before, const Object& after)> on_change;
  // Names the group of an object, for InGroup.
  std::function<std::string(const Json&)> group_of;
  // See Stored.
  bool packed = false;
};

// A copy of some objects of one kind, kept current by a thread that lists, watches, and outlasts
// any failure. Any thread may read it.
//
// It lags behind the server, behind our own writes too, and for as long as the server is out of
// reach. So read live before a destructive step. That goes for an object's resourceVersion as well.
class Cache {
 public:
  // Starts at once. The destructor stops the thread, and no callback runs after it.
  Cache(const Client& client, const Kind& kind, CacheOptions options);

  // Blocks until the first list is complete; before that, absence means nothing. False if `stop`
  // came first.
  bool WaitUntilSynced(const std::stop_token& stop = {}) const;

  const Kind& kind() const { return kind_; }
  // How many lists and watches have failed so far.
  int64_t errors() const { return errors_; }

  // Null if there is none.
  Object Find(const Key& key) const { return Read(FindHeld(key)); }
  Held FindHeld(const Key& key) const;

  // These are in order of namespace, then name.
  std::vector<Object> All() const;
  std::vector<Held> AllHeld() const;
  std::vector<Held> InGroup(const std::string& ns, const std::string& group) const;
  std::map<Key, std::string> Uids() const;

 private:
  void Run(const std::stop_token& stop);
  absl::Status Relist(const Client& client);
  absl::Status Follow(const Client& client);
  Held Hold(Json object) const;
  void Store(const Key& key, const Held& after);
  void Announce(const Held& before, const Held& after) const;

  const Client client_;
  const Kind kind_;
  const CacheOptions options_;
  std::string version_;  // Where the next watch starts; empty if a list is due.
  std::atomic<int64_t> errors_ = 0;

  mutable std::mutex mutex_;
  mutable std::condition_variable_any became_synced_;
  std::map<Key, Held> objects_;
  std::map<Key, std::set<std::string>> groups_;  // The names in each namespace's groups.
  bool synced_ = false;

  std::jthread thread_;
};

}  // namespace quorate::kube

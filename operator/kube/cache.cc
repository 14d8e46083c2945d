#include "operator/kube/cache.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "member/common/base/log.h"

namespace quorate::kube {
namespace {

// A shorter watch counts as a failure. Otherwise we would flood a server that ends every watch
// immediately.
constexpr Duration kShortestHealthyWatch = std::chrono::seconds(1);

template <typename Pointer>
Pointer Lookup(const std::map<Key, Pointer>& objects, const Key& key) {
  const auto found = objects.find(key);
  return found == objects.end() ? nullptr : found->second;
}

bool EqualExceptVersion(Json before, const Json& after) {
  before["metadata"]["resourceVersion"] = VersionOf(after);
  return before == after;
}

}  // namespace

Cache::Cache(const Client& client, const Kind& kind, CacheOptions options)
    : client_(client),
      kind_(kind),
      options_(std::move(options)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

bool Cache::WaitUntilSynced(const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  return became_synced_.wait(lock, stop, [this] { return synced_; });
}

CacheEntryPtr Cache::FindEntry(const Key& key) const {
  const std::lock_guard lock(mutex_);
  return Lookup(objects_, key);
}

std::vector<Object> Cache::All() const {
  std::vector<Object> all;
  for (const CacheEntryPtr& entry : AllEntries()) all.push_back(entry->Read());
  return all;
}

std::vector<CacheEntryPtr> Cache::AllEntries() const {
  const std::lock_guard lock(mutex_);
  std::vector<CacheEntryPtr> entries;
  entries.reserve(objects_.size());
  for (const auto& [key, entry] : objects_) entries.push_back(entry);
  return entries;
}

std::vector<CacheEntryPtr> Cache::InGroup(const std::string& ns, const std::string& group) const {
  const std::lock_guard lock(mutex_);
  std::vector<CacheEntryPtr> entries;
  if (const auto names = groups_.find({ns, group}); names != groups_.end()) {
    for (const std::string& name : names->second) entries.push_back(objects_.at({ns, name}));
  }
  return entries;
}

std::map<Key, std::string> Cache::Uids() const {
  const std::lock_guard lock(mutex_);
  std::map<Key, std::string> uids;
  for (const auto& [key, entry] : objects_) uids[key] = entry->uid;
  return uids;
}

void Cache::Run(const std::stop_token& stop) {
  const Client client = client_.Until(stop);
  int failures = 0;
  while (true) {
    absl::Status status = version_.empty() ? Relist(client) : absl::OkStatus();
    const Instant start = std::chrono::steady_clock::now();
    if (status.ok() && !version_.empty()) status = WatchChanges(client);
    if (stop.stop_requested()) return;

    const bool uninstalled = kind_.add_on && absl::IsNotFound(status);
    if (absl::IsOutOfRange(status) || uninstalled) {
      version_.clear();
    } else if (!status.ok()) {
      ++errors_;
      LogWarning("cache is behind, will retry kind={} cause={}", kind_.name, Message(status));
    }
    const bool lasted = std::chrono::steady_clock::now() - start >= kShortestHealthyWatch;
    failures = lasted ? 0 : failures + 1;
    if (failures > 0) client.options().sleep(Backoff(failures), stop);
  }
}

absl::Status Cache::Relist(const Client& client) {
  // Store each item as it arrives, so that the full list is never in memory uncompressed.
  std::vector<CacheEntryPtr> arrived;
  const auto take = [&](Json& item) { arrived.push_back(MakeEntry(std::exchange(item, nullptr))); };
  QUORATE_ASSIGN_OR_RETURN(const Listing listing, client.List(kind_, options_.selection, take));
  std::map<Key, CacheEntryPtr> after;
  // If the list was restarted, only the items of its last attempt count.
  for (const CacheEntryPtr& entry : std::span(arrived).last(listing.items.size())) {
    after[entry->key] = entry;
  }
  std::map<Key, CacheEntryPtr> before;
  {
    const std::lock_guard lock(mutex_);
    before = std::exchange(objects_, after);
    groups_.clear();
    for (const auto& [key, entry] : after) groups_[{key.ns, entry->group}].insert(key.name);
    synced_ = true;
  }
  became_synced_.notify_all();
  version_ = listing.version;

  for (const auto& [key, object] : before) {
    if (!after.contains(key)) Notify(object, nullptr);
  }
  for (const auto& [key, object] : after) Notify(Lookup(before, key), object);
  return absl::OkStatus();
}

absl::Status Cache::WatchChanges(const Client& client) {
  const std::string from = version_;
  return client.Watch(
      kind_, options_.selection, from, [this](WatchEventType event_type, Json object) {
        version_ = VersionOf(object);
        if (event_type == WatchEventType::kBookmark) return;
        const Key key = KeyOf(object);
        Put(key, event_type == WatchEventType::kDeleted ? nullptr : MakeEntry(std::move(object)));
      });
}

CacheEntryPtr Cache::MakeEntry(Json object) const {
  if (Json& metadata = object["metadata"]; metadata.is_object()) metadata.erase("managedFields");
  if (options_.trim) options_.trim(object);
  std::string group = options_.group_of ? options_.group_of(object) : "";
  return std::make_shared<const CacheEntry>(std::move(object), options_.compressed,
                                            std::move(group));
}

void Cache::Put(const Key& key, const CacheEntryPtr& after) {
  CacheEntryPtr before;
  {
    const std::lock_guard lock(mutex_);
    before = std::exchange(objects_[key], after);
    if (!after) objects_.erase(key);
    if (before) {
      const auto names = groups_.find({key.ns, before->group});
      names->second.erase(key.name);
      if (names->second.empty()) groups_.erase(names);
    }
    if (after) groups_[{key.ns, after->group}].insert(key.name);
  }
  Notify(before, after);
}

void Cache::Notify(const CacheEntryPtr& before, const CacheEntryPtr& after) const {
  if (!options_.on_change || (!before && !after)) return;
  const Object old_object = Read(before);
  const Object new_object = Read(after);
  if (old_object && new_object && EqualExceptVersion(*old_object, *new_object)) return;
  options_.on_change(old_object, new_object);
}

}  // namespace quorate::kube

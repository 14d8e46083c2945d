#pragma once

#include <map>
#include <optional>
#include <string>

#include "operator/model/observed.h"
#include "operator/reconcile/caches.h"

namespace quorate::reconcile {

// One cluster's resource, the objects that carry its labels and the resources that name it, at
// about one moment. It shares them with the caches, packed, and unpacks a kind when it is first
// asked for. Use it from one thread.
class Snapshot {
 public:
  // Null if there is none.
  kube::Object Find(const kube::Kind& kind, const std::string& name) const;
  const model::ByName<kube::Object>& All(const kube::Kind& kind) const;

  // Frees what has been unpacked, which ends all references to it.
  void Fold() { unpacked_.clear(); }

 private:
  friend class Store;

  // Empty if there is no such object.
  std::string VersionOf(const kube::Kind& kind, const std::string& name) const;
  void Put(const kube::Kind& kind, const kube::CacheEntryPtr& object);

  // By the kind's plural.
  std::map<std::string_view, model::ByName<kube::CacheEntryPtr>> held_;
  mutable std::map<std::string_view, model::ByName<kube::Object>> unpacked_;
};

// One cluster's way to the Kubernetes API. It reads from the caches, but never shows an object as
// it was before this store's own write. Use it from one thread.
//
// Every write is conditional. Aborted means that the snapshot was stale: read and decide again.
class Store {
 public:
  Store(kube::Client client, const Caches& caches, kube::Key cluster);

  absl::StatusOr<Snapshot> Read();
  // From the API server itself. Later reads are no older than this one.
  absl::StatusOr<Snapshot> ReadLive();
  // True only if Read would give the same objects again. It does no I/O and unpacks nothing.
  bool StillShows(const Snapshot& snapshot) const;
  // Any object in the cluster's namespace, or of a kind that has none, live.
  absl::StatusOr<Json> Get(const kube::Kind& kind, const std::string& name) const;
  absl::StatusOr<kube::Listing> ListNodes(const std::string& labels) const;

  // Fails with FailedPrecondition, and changes nothing, if someone else's object has the name.
  absl::Status Create(const kube::Kind& kind, const Json& object);

  // These change `seen`, which is from a snapshot, and only if it is still at that version.
  absl::Status Apply(const kube::Kind& kind, const Json& seen, Json object);
  absl::Status Patch(const kube::Kind& kind, const Json& seen, Json patch);
  absl::Status SetStatus(const kube::Kind& kind, const Json& seen, const Json& status);

  absl::Status Delete(const kube::Kind& kind, const std::string& name, const std::string& uid);

 private:
  struct Ahead {
    kube::Kind kind;
    std::optional<std::string> version;  // Empty text if the object is gone; none if unknown.
  };

  bool IsOurs(const kube::Kind& kind, const Json& object) const;
  Snapshot FromCaches() const;
  absl::Status Track(const kube::Kind& kind, const std::string& name,
                     const absl::StatusOr<Json>& written);

  const kube::Client client_;
  const Caches& caches_;
  const kube::Key cluster_;
  // Objects that may be newer than their cache, by plural and name. Versions have no order, so each
  // is read live until the cache shows the very version that was seen last.
  std::map<std::pair<std::string_view, std::string>, Ahead> ahead_;
};

}  // namespace quorate::reconcile

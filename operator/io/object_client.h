#pragma once

#include <map>
#include <optional>
#include <string>

#include "operator/io/caches.h"
#include "operator/model/observed.h"

namespace quorate::io {

// One cluster's resource, the objects that carry its labels and the resources that name it, at
// about the same moment. The set shares the packed objects with the caches, and unpacks a kind on
// first use. Use it from one thread.
class ObjectSet {
 public:
  // Null if there is none.
  kube::Object Find(const kube::Kind& kind, const std::string& name) const;
  const model::ByName<kube::Object>& All(const kube::Kind& kind) const;

  // Frees the unpacked objects, which invalidates all references to them.
  void ReleaseUnpacked() { unpacked_.clear(); }

 private:
  friend class ObjectClient;

  // Empty if there is no such object.
  std::string VersionOf(const kube::Kind& kind, const std::string& name) const;
  void Put(const kube::Kind& kind, const kube::CacheEntryPtr& object);

  // By the kind's plural.
  std::map<std::string_view, model::ByName<kube::CacheEntryPtr>> held_;
  mutable std::map<std::string_view, model::ByName<kube::Object>> unpacked_;
};

// Reads and writes one cluster's Kubernetes objects. Reads come from the caches, but always include
// this client's own writes. Use it from one thread.
//
// Every write is conditional. Aborted means that the ObjectSet was stale: read and decide again.
class ObjectClient {
 public:
  ObjectClient(kube::Client client, const Caches& caches, kube::Key cluster);

  absl::StatusOr<ObjectSet> Read();
  // From the API server itself. Later reads are no older than this one.
  absl::StatusOr<ObjectSet> ReadLive();
  // True only if Read would give the same objects again. Does no I/O and unpacks nothing.
  bool IsUpToDate(const ObjectSet& objects) const;
  // Reads any object in the cluster's namespace, or any cluster-scoped object, from the API server.
  absl::StatusOr<kube::Json> Get(const kube::Kind& kind, const std::string& name) const;
  absl::StatusOr<kube::Listing> ListNodes(const std::string& labels) const;

  // Fails with FailedPrecondition, and changes nothing, if someone else's object has the name.
  absl::Status Create(const kube::Kind& kind, const kube::Json& object);

  // These change `seen`, which is from an ObjectSet, and only if it is still at that version.
  absl::Status Apply(const kube::Kind& kind, const kube::Json& seen, kube::Json object);
  absl::Status Patch(const kube::Kind& kind, const kube::Json& seen, kube::Json patch);
  absl::Status SetStatus(const kube::Kind& kind, const kube::Json& seen, const kube::Json& status);

  absl::Status Delete(const kube::Kind& kind, const std::string& name, const std::string& uid);

 private:
  struct Unsynced {
    kube::Kind kind;
    std::optional<std::string> version;  // "" if the object is gone; nullopt if unknown.
  };

  bool IsOurs(const kube::Kind& kind, const kube::Json& object) const;
  ObjectSet FromCaches() const;
  absl::Status Track(const kube::Kind& kind, const std::string& name,
                     const absl::StatusOr<kube::Json>& written);

  const kube::Client client_;
  const Caches& caches_;
  const kube::Key cluster_;
  // Objects that may be newer than their cache, by plural and name. Versions have no order, so each
  // of these objects is read from the API server until the cache has exactly the version that was
  // seen last.
  std::map<std::pair<std::string_view, std::string>, Unsynced> unsynced_;
};

}  // namespace quorate::io

#include "operator/io/object_client.h"

#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::io {
namespace {

using namespace resources;

bool IsDependent(const kube::Kind& kind) {
  return std::ranges::count(kDependentKinds, kind.plural, &kube::Kind::plural) > 0;
}

std::vector<kube::Kind> OwnedAndDependentKinds() {
  std::vector<kube::Kind> kinds(std::begin(kOwnedKinds), std::end(kOwnedKinds));
  kinds.insert(kinds.end(), std::begin(kDependentKinds), std::end(kDependentKinds));
  return kinds;
}

std::string NameOf(const Json& object) { return kube::KeyOf(object).name; }

kube::CacheEntryPtr Packed(Json object) {
  return std::make_shared<const kube::CacheEntry>(std::move(object), /*compressed=*/true);
}

absl::Status AbortedIfNotFound(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::AbortedError(status.message()) : status;
}

}  // namespace

kube::Object ObjectSet::Find(const kube::Kind& kind, const std::string& name) const {
  const kube::Object* object = model::Find(All(kind), name);
  return object != nullptr ? *object : nullptr;
}

const model::ByName<kube::Object>& ObjectSet::All(const kube::Kind& kind) const {
  const auto [all, is_new] = unpacked_.try_emplace(kind.plural);
  if (const auto* held = model::Find(held_, kind.plural); held != nullptr && is_new) {
    for (const auto& [name, object] : *held) all->second[name] = object->Read();
  }
  return all->second;
}

std::string ObjectSet::VersionOf(const kube::Kind& kind, const std::string& name) const {
  const auto* held = model::Find(held_, kind.plural);
  return held != nullptr && held->contains(name) ? held->at(name)->version : "";
}

void ObjectSet::Put(const kube::Kind& kind, const kube::CacheEntryPtr& object) {
  held_[kind.plural][object->key.name] = object;
}

ObjectClient::ObjectClient(kube::Client client, const Caches& caches, kube::Key cluster)
    : client_(std::move(client)), caches_(caches), cluster_(std::move(cluster)) {}

bool ObjectClient::IsOurs(const kube::Kind& kind, const Json& object) const {
  if (IsDependent(kind)) return TextAt(object, "/spec/cluster") == cluster_.name;
  return kind.plural == kCluster.plural || BelongsTo(object, cluster_.name);
}

ObjectSet ObjectClient::FromCaches() const {
  ObjectSet objects;
  if (const kube::CacheEntryPtr resource = caches_.Of(kCluster).FindEntry(cluster_)) {
    objects.Put(kCluster, resource);
  }
  for (const kube::Kind& kind : OwnedAndDependentKinds()) {
    for (const kube::CacheEntryPtr& object : caches_.Of(kind).InGroup(cluster_.ns, cluster_.name)) {
      objects.Put(kind, object);
    }
  }
  return objects;
}

absl::StatusOr<ObjectSet> ObjectClient::Read() {
  ObjectSet objects = FromCaches();
  std::erase_if(unsynced_, [&](const auto& entry) {
    const auto& [key, unsynced] = entry;
    return unsynced.version == objects.VersionOf(unsynced.kind, key.second);
  });
  for (auto& [key, unsynced] : unsynced_) {
    const auto& [plural, name] = key;
    absl::StatusOr<Json> live = Get(unsynced.kind, name);
    if (!live.ok() && !absl::IsNotFound(live.status())) return live.status();
    objects.held_[plural].erase(name);
    if (live.ok() && IsOurs(unsynced.kind, *live))
      objects.Put(unsynced.kind, Packed(*std::move(live)));
    unsynced.version = objects.VersionOf(unsynced.kind, name);
  }
  return objects;
}

absl::StatusOr<ObjectSet> ObjectClient::ReadLive() {
  ObjectSet live;
  QUORATE_ASSIGN_OR_RETURN(Json resource, Get(kCluster, cluster_.name));
  unsynced_[{kCluster.plural, cluster_.name}] = {kCluster, kube::VersionOf(resource)};
  live.Put(kCluster, Packed(std::move(resource)));

  const ObjectSet cached = FromCaches();
  const std::string labels = model::Selector({.name = cluster_.name});
  for (const kube::Kind& kind : OwnedAndDependentKinds()) {
    const kube::Selection selection{cluster_.ns, IsDependent(kind) ? "" : labels};
    QUORATE_ASSIGN_OR_RETURN(const kube::Listing listing, client_.List(kind, selection));
    for (const auto& [name, object] : cached.All(kind)) unsynced_[{kind.plural, name}] = {kind, ""};
    for (const kube::Object& object : listing.items) {
      if (!IsOurs(kind, *object)) continue;
      live.Put(kind, Packed(*object));
      unsynced_[{kind.plural, NameOf(*object)}] = {kind, kube::VersionOf(*object)};
    }
  }
  return live;
}

bool ObjectClient::IsUpToDate(const ObjectSet& objects) const {
  return unsynced_.empty() && FromCaches().held_ == objects.held_;
}

absl::StatusOr<Json> ObjectClient::Get(const kube::Kind& kind, const std::string& name) const {
  return client_.Get(kind, {kind.namespaced ? cluster_.ns : "", name});
}

absl::StatusOr<kube::Listing> ObjectClient::ListNodes(const std::string& labels) const {
  return client_.List(kube::kNode, {.labels = labels});
}

absl::Status ObjectClient::Track(const kube::Kind& kind, const std::string& name,
                                 const absl::StatusOr<Json>& written) {
  Unsynced& unsynced = unsynced_[{kind.plural, name}] = {kind};
  if (written.ok()) unsynced.version = kube::VersionOf(*written);
  return written.status();
}

absl::Status ObjectClient::Create(const kube::Kind& kind, const Json& object) {
  const std::string name = NameOf(object);
  absl::Status created = Track(kind, name, client_.Create(kind, object));
  if (!absl::IsAlreadyExists(created)) return created;
  const absl::StatusOr<Json> existing = Get(kind, name);
  if (!existing.ok()) return AbortedIfNotFound(existing.status());
  if (IsOurs(kind, *existing)) return absl::AbortedError(created.message());
  return absl::FailedPreconditionError(
      fmt::format("{} {} exists and does not belong to this cluster; delete it, or give the "
                  "cluster another name",
                  kind.name, name));
}

absl::Status ObjectClient::Apply(const kube::Kind& kind, const Json& seen, Json object) {
  // With the UID, the apply cannot recreate an object that has just been deleted.
  object["metadata"]["uid"] = kube::UidOf(seen);
  object["metadata"]["resourceVersion"] = kube::VersionOf(seen);
  return AbortedIfNotFound(Track(kind, NameOf(seen), client_.Apply(kind, object)));
}

absl::Status ObjectClient::Patch(const kube::Kind& kind, const Json& seen, Json patch) {
  patch["metadata"]["resourceVersion"] = kube::VersionOf(seen);
  return AbortedIfNotFound(
      Track(kind, NameOf(seen), client_.Patch(kind, kube::KeyOf(seen), patch)));
}

absl::Status ObjectClient::SetStatus(const kube::Kind& kind, const Json& seen, const Json& status) {
  Json resource = seen;
  resource["status"] = status;
  return AbortedIfNotFound(Track(kind, NameOf(seen), client_.UpdateStatus(kind, resource)));
}

absl::Status ObjectClient::Delete(const kube::Kind& kind, const std::string& name,
                                  const std::string& uid) {
  unsynced_[{kind.plural, name}] = {kind};
  return AbortedIfNotFound(client_.Delete(kind, {cluster_.ns, name}, uid));
}

}  // namespace quorate::io

#include "operator/reconcile/store.h"

#include "operator/reconcile/fields.h"

namespace quorate::reconcile {
namespace {

bool IsAttached(const kube::Kind& kind) {
  return std::ranges::count(kAttached, kind.plural, &kube::Kind::plural) > 0;
}

std::vector<kube::Kind> PartsAndAttached() {
  std::vector<kube::Kind> kinds(std::begin(kParts), std::end(kParts));
  kinds.insert(kinds.end(), std::begin(kAttached), std::end(kAttached));
  return kinds;
}

std::string NameOf(const Json& object) { return kube::KeyOf(object).name; }

kube::CacheEntryPtr Packed(Json object) {
  return std::make_shared<const kube::CacheEntry>(std::move(object), /*compressed=*/true);
}

absl::Status StaleIfGone(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::AbortedError(status.message()) : status;
}

}  // namespace

kube::Object Snapshot::Find(const kube::Kind& kind, const std::string& name) const {
  const kube::Object* object = model::Find(All(kind), name);
  return object != nullptr ? *object : nullptr;
}

const model::ByName<kube::Object>& Snapshot::All(const kube::Kind& kind) const {
  const auto [all, is_new] = unpacked_.try_emplace(kind.plural);
  if (const auto* held = model::Find(held_, kind.plural); held != nullptr && is_new) {
    for (const auto& [name, object] : *held) all->second[name] = object->Read();
  }
  return all->second;
}

std::string Snapshot::VersionOf(const kube::Kind& kind, const std::string& name) const {
  const auto* held = model::Find(held_, kind.plural);
  return held != nullptr && held->contains(name) ? held->at(name)->version : "";
}

void Snapshot::Put(const kube::Kind& kind, const kube::CacheEntryPtr& object) {
  held_[kind.plural][object->key.name] = object;
}

Store::Store(kube::Client client, const Caches& caches, kube::Key cluster)
    : client_(std::move(client)), caches_(caches), cluster_(std::move(cluster)) {}

bool Store::IsOurs(const kube::Kind& kind, const Json& object) const {
  if (IsAttached(kind)) return TextAt(object, "/spec/cluster") == cluster_.name;
  return kind.plural == kCluster.plural || BelongsTo(object, cluster_.name);
}

Snapshot Store::FromCaches() const {
  Snapshot snapshot;
  if (const kube::CacheEntryPtr resource = caches_.Of(kCluster).FindEntry(cluster_)) {
    snapshot.Put(kCluster, resource);
  }
  for (const kube::Kind& kind : PartsAndAttached()) {
    for (const kube::CacheEntryPtr& object : caches_.Of(kind).InGroup(cluster_.ns, cluster_.name)) {
      snapshot.Put(kind, object);
    }
  }
  return snapshot;
}

absl::StatusOr<Snapshot> Store::Read() {
  Snapshot snapshot = FromCaches();
  std::erase_if(ahead_, [&](const auto& entry) {
    const auto& [key, ahead] = entry;
    return ahead.version == snapshot.VersionOf(ahead.kind, key.second);
  });
  for (auto& [key, ahead] : ahead_) {
    const auto& [plural, name] = key;
    absl::StatusOr<Json> live = Get(ahead.kind, name);
    if (!live.ok() && !absl::IsNotFound(live.status())) return live.status();
    snapshot.held_[plural].erase(name);
    if (live.ok() && IsOurs(ahead.kind, *live)) snapshot.Put(ahead.kind, Packed(*std::move(live)));
    ahead.version = snapshot.VersionOf(ahead.kind, name);
  }
  return snapshot;
}

absl::StatusOr<Snapshot> Store::ReadLive() {
  Snapshot live;
  QUORATE_ASSIGN_OR_RETURN(Json resource, Get(kCluster, cluster_.name));
  ahead_[{kCluster.plural, cluster_.name}] = {kCluster, kube::VersionOf(resource)};
  live.Put(kCluster, Packed(std::move(resource)));

  const Snapshot cached = FromCaches();
  const std::string labels = model::Selector({.name = cluster_.name});
  for (const kube::Kind& kind : PartsAndAttached()) {
    const kube::Selection selection{cluster_.ns, IsAttached(kind) ? "" : labels};
    QUORATE_ASSIGN_OR_RETURN(const kube::Listing listing, client_.List(kind, selection));
    for (const auto& [name, object] : cached.All(kind)) ahead_[{kind.plural, name}] = {kind, ""};
    for (const kube::Object& object : listing.items) {
      if (!IsOurs(kind, *object)) continue;
      live.Put(kind, Packed(*object));
      ahead_[{kind.plural, NameOf(*object)}] = {kind, kube::VersionOf(*object)};
    }
  }
  return live;
}

bool Store::StillShows(const Snapshot& snapshot) const {
  return ahead_.empty() && FromCaches().held_ == snapshot.held_;
}

absl::StatusOr<Json> Store::Get(const kube::Kind& kind, const std::string& name) const {
  return client_.Get(kind, {kind.namespaced ? cluster_.ns : "", name});
}

absl::StatusOr<kube::Listing> Store::ListNodes(const std::string& labels) const {
  return client_.List(kube::kNode, {.labels = labels});
}

absl::Status Store::Track(const kube::Kind& kind, const std::string& name,
                          const absl::StatusOr<Json>& written) {
  Ahead& ahead = ahead_[{kind.plural, name}] = {kind};
  if (written.ok()) ahead.version = kube::VersionOf(*written);
  return written.status();
}

absl::Status Store::Create(const kube::Kind& kind, const Json& object) {
  const std::string name = NameOf(object);
  absl::Status created = Track(kind, name, client_.Create(kind, object));
  if (!absl::IsAlreadyExists(created)) return created;
  const absl::StatusOr<Json> existing = Get(kind, name);
  if (!existing.ok()) return StaleIfGone(existing.status());
  if (IsOurs(kind, *existing)) return absl::AbortedError(created.message());
  return absl::FailedPreconditionError(
      fmt::format("{} {} exists and does not belong to this cluster; delete it, or give the "
                  "cluster another name",
                  kind.name, name));
}

absl::Status Store::Apply(const kube::Kind& kind, const Json& seen, Json object) {
  // With the UID, it cannot create the object anew if that has just been deleted.
  object["metadata"]["uid"] = kube::UidOf(seen);
  object["metadata"]["resourceVersion"] = kube::VersionOf(seen);
  return StaleIfGone(Track(kind, NameOf(seen), client_.Apply(kind, object)));
}

absl::Status Store::Patch(const kube::Kind& kind, const Json& seen, Json patch) {
  patch["metadata"]["resourceVersion"] = kube::VersionOf(seen);
  return StaleIfGone(Track(kind, NameOf(seen), client_.Patch(kind, kube::KeyOf(seen), patch)));
}

absl::Status Store::SetStatus(const kube::Kind& kind, const Json& seen, const Json& status) {
  Json resource = seen;
  resource["status"] = status;
  return StaleIfGone(Track(kind, NameOf(seen), client_.UpdateStatus(kind, resource)));
}

absl::Status Store::Delete(const kube::Kind& kind, const std::string& name,
                           const std::string& uid) {
  ahead_[{kind.plural, name}] = {kind};
  return StaleIfGone(client_.Delete(kind, {cluster_.ns, name}, uid));
}

}  // namespace quorate::reconcile

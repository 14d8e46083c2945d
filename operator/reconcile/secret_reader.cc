#include "operator/reconcile/secret_reader.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace quorate::reconcile {
namespace {

constexpr Duration kSecretReadInterval = std::chrono::seconds(3);

}  // namespace

bool SecretReader::Entry::IsDue(Instant now) const {
  return !read_at || now - *read_at >= kSecretReadInterval;
}

access::SuppliedSecrets SecretReader::Read(const std::set<std::string>& names, const Store& store,
                                           Instant now) {
  std::erase_if(entries_, [&](const auto& entry) { return !names.contains(entry.first); });
  for (const std::string& name : names) entries_.try_emplace(name);
  Refresh(store, now);
  access::SuppliedSecrets given;
  for (const auto& [name, entry] : entries_) {
    if (!absl::IsNotFound(entry.data.status())) given[name] = entry.data;
  }
  return given;
}

bool SecretReader::IsDue(Instant now) const {
  return std::ranges::any_of(entries_, [&](const auto& entry) { return entry.second.IsDue(now); });
}

bool SecretReader::Refresh(const Store& store, Instant now) {
  bool changed = false;
  for (auto& [name, entry] : entries_) {
    if (!entry.IsDue(now)) continue;
    const absl::StatusOr<render::SecretData> before = entry.data;
    const absl::StatusOr<Json> secret = store.Get(kube::kSecret, name);
    if (secret.ok()) {
      entry.data = render::ReadSecret(*secret);
    } else if (!entry.read_at || absl::IsNotFound(secret.status())) {
      entry.data = secret.status();
    }
    entry.read_at = now;
    changed = changed || entry.data != before;
  }
  return changed;
}

}  // namespace quorate::reconcile

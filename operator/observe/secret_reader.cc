#include "operator/observe/secret_reader.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "operator/resources/fields.h"

namespace quorate::observe {
namespace {

using namespace resources;

constexpr Duration kSecretReadInterval = std::chrono::seconds(3);

}  // namespace

bool SecretReader::Entry::IsDue(Instant now) const {
  return !read_at || now - *read_at >= kSecretReadInterval;
}

access::SuppliedSecrets SecretReader::Read(const std::set<std::string>& names,
                                           const io::ObjectClient& client, Instant now) {
  std::erase_if(entries_, [&](const auto& entry) { return !names.contains(entry.first); });
  for (const std::string& name : names) entries_.try_emplace(name);
  Refresh(client, now);
  access::SuppliedSecrets supplied;
  for (const auto& [name, entry] : entries_) {
    if (!absl::IsNotFound(entry.data.status())) supplied[name] = entry.data;
  }
  return supplied;
}

bool SecretReader::IsDue(Instant now) const {
  return std::ranges::any_of(entries_, [&](const auto& entry) { return entry.second.IsDue(now); });
}

bool SecretReader::Refresh(const io::ObjectClient& client, Instant now) {
  bool changed = false;
  for (auto& [name, entry] : entries_) {
    if (!entry.IsDue(now)) continue;
    const absl::StatusOr<render::SecretData> before = entry.data;
    const absl::StatusOr<Json> secret = client.Get(kube::kSecret, name);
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

}  // namespace quorate::observe

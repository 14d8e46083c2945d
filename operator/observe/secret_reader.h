#pragma once

#include <optional>
#include <set>
#include <string>

#include "operator/access/supplied_secrets.h"
#include "operator/io/object_client.h"

namespace quorate::observe {

// Reads Secrets that the operator did not create. No cache holds those Secrets, so they are polled
// from the API server. Use it from one thread.
class SecretReader {
 public:
  access::SuppliedSecrets Read(const std::set<std::string>& names, const io::ObjectClient& client,
                               Instant now);

  // Whether Read, with the last names, would ask Kubernetes.
  bool IsDue(Instant now) const;
  // Reads the Secrets that are due. True if one of them has changed.
  bool Refresh(const io::ObjectClient& client, Instant now);

 private:
  struct Entry {
    absl::StatusOr<render::SecretData> data;
    std::optional<Instant> read_at;

    bool IsDue(Instant now) const;
  };

  model::ByName<Entry> entries_;
};

}  // namespace quorate::observe

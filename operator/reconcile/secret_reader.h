#pragma once

#include <optional>
#include <set>
#include <string>

#include "operator/access/supplied_secrets.h"
#include "operator/reconcile/store.h"

namespace quorate::reconcile {

// Reads Secrets that the operator did not make. No cache holds those, so each is read live, though
// not in every pass. Use it from one thread.
class SecretReader {
 public:
  access::SuppliedSecrets Read(const std::set<std::string>& names, const Store& store, Instant now);

  // Whether Read, with the last names, would ask Kubernetes.
  bool IsDue(Instant now) const;
  // Reads those that are due. True if one of them has changed.
  bool Refresh(const Store& store, Instant now);

 private:
  struct Entry {
    absl::StatusOr<render::SecretData> data;
    std::optional<Instant> read_at;

    bool IsDue(Instant now) const;
  };

  model::ByName<Entry> entries_;
};

}  // namespace quorate::reconcile

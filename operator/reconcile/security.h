// Certificates, users and roles, on their way to the plan and back.
#pragma once

#include <string>

#include "operator/reconcile/members.h"
#include "operator/reconcile/observe.h"

namespace quorate::reconcile {

// Reads Secrets that the operator did not make. No cache holds those, so each is read live, though
// not in every pass. Use it from one thread.
class SecretReader {
 public:
  access::GivenSecrets Read(const std::set<std::string>& names, const Store& store, Instant now);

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

// Fills in View::secrets, and all that follows from Secrets, QuorateUsers and QuorateRoles. The
// view must have a state and a time.
void ObserveSecurity(View& view, const Store& store, SecretReader& reader, Instant now);

// Asks the leader for its users and roles, if the view's reports show a leader.
void ObserveAccounts(View& view, Members& members);
// Asks again, and needs no secrets. True if the answer is not the one that the view was made from.
bool AccountsHaveChanged(const View& view, Members& members);

// Brings the status of each QuorateUser and QuorateRole up to date.
void ShowAccounts(const View& view, Store& store);

// Creates or corrects any of the cluster's Secrets.
absl::Status WriteSecret(const model::Provide& step, const View& view, Store& store);

absl::Status CarryOut(const model::Rotate& step, const View& view, Store& store);
absl::Status CarryOut(const model::RefreshPod& step, const View& view, Store& store);
absl::Status CarryOut(const model::NewRootPassword& step, const View& view, Store& store);

// Notes on a pod that is about to be made which certificates it starts with.
Json WithStamp(Json pod, const View& view);

}  // namespace quorate::reconcile

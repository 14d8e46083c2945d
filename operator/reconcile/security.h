// The cluster's Secrets, and the users and roles that are declared, on their way to the plan and
// back.
#pragma once

#include <string>

#include "operator/reconcile/secret_reader.h"
#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// Fills in View::secrets, and all that follows from Secrets, QuorateUsers and QuorateRoles. The
// view must have a state and a time.
void ObserveSecurity(View& view, const Store& store, SecretReader& reader, Instant now);

// Creates or corrects any of the cluster's Secrets.
absl::Status WriteSecret(const model::Ensure& step, const View& view, Store& store);

absl::Status CarryOut(const model::Rotate& step, const View& view, Store& store);
absl::Status CarryOut(const model::RefreshPod& step, const View& view, Store& store);
absl::Status CarryOut(const model::NewRootPassword& step, const View& view, Store& store);

// Notes on a pod that is about to be made which certificates it starts with.
Json WithStamp(Json pod, const View& view);

}  // namespace quorate::reconcile

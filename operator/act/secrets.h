// The steps that write Secrets, and that make pods reload them.
#pragma once

#include "operator/model/step.h"
#include "operator/observe/view.h"

namespace quorate::act {

// Creates or corrects any of the cluster's Secrets.
absl::Status WriteSecret(const model::Ensure& step, const observe::View& view,
                         io::ObjectClient& client);

absl::Status Execute(const model::Rotate& step, const observe::View& view,
                     io::ObjectClient& client);
absl::Status Execute(const model::RefreshPod& step, const observe::View& view,
                     io::ObjectClient& client);
absl::Status Execute(const model::NewRootPassword& step, const observe::View& view,
                     io::ObjectClient& client);

// Annotates a pod with the stamp of its member's current certificates.
kube::Json WithStamp(kube::Json pod, const observe::View& view);

}  // namespace quorate::act

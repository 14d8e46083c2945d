// Reads the cluster's Secrets, QuorateUsers and QuorateRoles.
#pragma once

#include <string>

#include "operator/observe/secret_reader.h"
#include "operator/observe/view.h"

namespace quorate::observe {

// On a pod: the stamp of the certificates that the pod was last given.
inline constexpr char kStampAnnotation[] = "quorate.io/certificates";
// On root's Secret: the UID of the last request for a new password.
inline constexpr char kPasswordRequestAnnotation[] = "quorate.io/password-request";

// Fills in View::secrets, and all that follows from Secrets, QuorateUsers and QuorateRoles. The
// view must have a state and a time.
void ObserveSecurity(View& view, const io::ObjectClient& client, SecretReader& reader, Instant now);

}  // namespace quorate::observe

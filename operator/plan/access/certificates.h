// The rules that renew certificates and rotate CAs.
//
// A rotation has three steps: the new CA is trusted, then it signs, then the old CA is no longer
// trusted. Each step waits until the previous one has reached every Secret and every member, so
// nobody ever presents a certificate that the other side does not trust. No step needs a quorum,
// since expired certificates may be why there is none.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

// Runs before the rules that issue certificates, so that an expired CA is replaced first.
std::optional<Step> RotateTrustRoots(const WithState& cluster);

// Keeps the existing Secrets of members and users up to date. Other rules create them.
std::optional<Step> RenewSecrets(const WithState& cluster);
std::optional<Step> RefreshPods(const WithState& cluster);

// This rule waits, so it comes late in its table. It also ends a RotateCA.
std::optional<Step> AwaitCertificates(const Idle& cluster);

}  // namespace quorate::plan

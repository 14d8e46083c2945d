// The rules that renew certificates and rotate authorities.
//
// A rotation has three moves: the new authority is trusted, then it signs, then the old one is no
// longer trusted. Each waits until the one before has reached every Secret and every member, so
// nobody ever shows a certificate that another does not trust. None needs a quorum, since expired
// certificates may be why there is none.
#pragma once

#include <optional>

#include "operator/plan/facts.h"

namespace quorate::plan {

// Above the rules that issue certificates, so that an expired authority is replaced first.
std::optional<Step> RotateTrustRoots(const Observed& observed);

// Secrets that exist are kept current, whoever's they are. Other rules make them.
std::optional<Step> RenewSecrets(const Observed& observed);
std::optional<Step> RefreshPods(const Observed& observed);

// It waits, so it comes last. It also ends a RotateCA.
std::optional<Step> AwaitCertificates(const Observed& observed);

}  // namespace quorate::plan

// The rules that keep root, the declared users and roles, and auth itself as they should be. They
// compare what is declared with what the leader holds just now, so a restore, a change by hand and
// a late call of a former operator are all mended alike. All need a leader.
#pragma once

#include <optional>
#include <string>

#include "operator/model/status.h"
#include "operator/plan/facts.h"

namespace quorate::plan {

std::optional<Step> KeepRoot(const Observed& observed);
// It touches only names that the ledger lists, and lists only names that nobody has taken.
std::optional<Step> KeepDeclaredAccounts(const Observed& observed);
// Below the other two, so that users are there by the time they are needed.
std::optional<Step> SwitchAuth(const Observed& observed);

// Carries out a RotateRootPassword.
std::optional<Step> RotateRootPassword(const Observed& observed);

// Null if there is none, or if another user has it.
const UserSecret* SecretOf(const Observed& observed, const DeclaredUser& user);
Ensure EnsureSecretOf(const DeclaredUser& user);

// Whether a stale view of the resources could make the step do lasting harm.
bool IsDrastic(const ChangeAccounts& step);

// The Ready condition of a declared user or role. These need no leader: without one it is Unknown.
Condition UserReady(const Observed& observed, const std::string& name);
Condition RoleReady(const Observed& observed, const std::string& name);

}  // namespace quorate::plan

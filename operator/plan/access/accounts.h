// The rules that keep root, the declared users and roles, and auth itself as they should be. They
// compare what is declared with what the leader holds now. So a restore, a manual change and a late
// call of a former operator are all corrected in the same way.
#pragma once

#include <optional>
#include <string>

#include "operator/model/status.h"
#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> EnsureRoot(const WithLeader& cluster);
// Changes only accounts that kLedgerRole lists, and adds only unused names to that list.
std::optional<Step> EnsureDeclaredAccounts(const WithLeader& cluster);
// Runs after the two rules above, so that the users exist before auth is turned on.
std::optional<Step> SwitchAuth(const WithLeader& cluster);

// Carries out a RotateRootPassword.
std::optional<Step> RotateRootPassword(const Idle& cluster);

// The user's Secret. Null if there is none, or if it belongs to another user.
const UserSecret* SecretOf(const Observed& observed, const DeclaredUser& user);
Ensure EnsureSecretOf(const DeclaredUser& user);

// Whether a stale view of the resources could make the step do lasting harm.
bool IsDestructive(const ChangeAccounts& step);

// The Ready condition of a resource while the leader has listed no accounts, and before `next`.
Condition AccountsUnknown(const Observed& observed);
Condition Pending(const Observed& observed, const Step& next);

// The Ready condition of a declared user or role. Without a leader it is Unknown.
Condition UserReady(const Observed& observed, const std::string& name);
Condition RoleReady(const Observed& observed, const std::string& name);

}  // namespace quorate::plan

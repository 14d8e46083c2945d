// Keeps the quotas as the QuorateQuotas declare them. A quota that no resource has ever named is
// left alone.
#pragma once

#include <optional>
#include <string>

#include "operator/model/status.h"
#include "operator/plan/views.h"

namespace quorate::plan {

// The quotas that were once declared and are not now, as status.undeclaredAccounts names them.
std::vector<std::string> QuotasWithoutResource(const Security& security);

// Runs after the users are created.
std::optional<Step> EnsureQuotas(const WithLeader& cluster);

// The Ready condition of a QuorateQuota. Without a leader it is Unknown.
Condition QuotaReady(const Observed& observed, const std::string& name);

}  // namespace quorate::plan

// Recovery from lost quorum, and restores in place. Both bootstrap a new cluster with a new id on
// one seed member, and then put it in the old cluster's place with a single write of the state.
//
// A recovery retires the old members first, so that their data is final when the survivor is
// chosen. A restore retires them last, so that a refused restore has changed nothing; see
// restore.h.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> AcceptRecoveryRequest(const WithState& cluster);
std::optional<Step> BeginRecoveryByPolicy(const WithState& cluster);
std::optional<Step> SuperviseRestore(const WithState& cluster);
std::optional<Step> BootstrapNewCluster(const WithState& cluster);
std::optional<Step> FinishRecoveryRequest(const Idle& cluster);

}  // namespace quorate::plan

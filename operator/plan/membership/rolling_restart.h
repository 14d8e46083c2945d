// Which pods must be created again. A pod is judged by the settings that it was created for, never
// by its actual spec. So neither a webhook that rewrites the pod nor a newer operator that would
// render it differently causes a restart.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

// The member's pod is the one that the running operation is about to stop.
bool IsAboutToRestart(const WithState& cluster, const Member& member);

// The member was stopped for a restart, and not long ago.
bool IsAwayBriefly(const WithState& cluster, MemberId id);

// The member's pod is out of date and does nothing for the cluster, so it can restart out of turn.
// This is how a corrected spec heals a cluster, even without a quorum.
bool CanRestartAtOnce(const WithState& cluster, const Member& member);

// Why the running Restart must make way for something else.
std::optional<std::string> WhyInterruptRestarts(const Busy& cluster);

// ---- Rules

std::optional<Step> BeginRestarts(const Idle& cluster);
std::optional<Step> RestartMember(const Busy& cluster);
std::optional<Step> RestartOnRequest(const Idle& cluster);

}  // namespace quorate::plan

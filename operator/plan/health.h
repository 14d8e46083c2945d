// Whether a founded cluster works, in words that both Plan and the status use.
#pragma once

#include <optional>
#include <string_view>

#include "operator/plan/facts.h"

namespace quorate::plan {

// The reasons of an outage.
inline constexpr char kQuorumLost[] = "QuorumLost";
inline constexpr char kNoLeader[] = "NoLeader";
inline constexpr char kLeaderUnreachable[] = "LeaderUnreachable";
inline constexpr char kMembersStarting[] = "MembersStarting";  // After a stop that was planned.
inline constexpr char kHibernated[] = "Hibernated";

// What to say of a hibernated cluster.
Wait Asleep();

// The newest configuration that any member holds. If none answers, the one that the state implies.
Configuration BestKnown(const Observed& observed);

// Why there is no Leader(), if there is none.
std::optional<Wait> Outage(const Observed& observed);

// The voter is healthy, and the Service sends clients to it.
bool TakesClients(const Observed& observed, const ConfigMember& voter);
// A sentence on why it does not.
std::string WhyNoClients(const Observed& observed, const ConfigMember& voter);

// The first thing that is wrong with a voter, if any. It needs a leader.
std::optional<Wait> Trouble(const Observed& observed);

}  // namespace quorate::plan

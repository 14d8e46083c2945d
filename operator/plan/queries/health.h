// Whether a bootstrapped cluster works, with the messages that both Plan and the status use.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "operator/plan/views.h"

namespace quorate::plan {

// The reasons of an outage.
inline constexpr char kQuorumLost[] = "QuorumLost";
inline constexpr char kNoLeader[] = "NoLeader";
inline constexpr char kLeaderUnreachable[] = "LeaderUnreachable";
inline constexpr char kMembersStarting[] = "MembersStarting";  // After a stop that was planned.
inline constexpr char kHibernated[] = "Hibernated";

// The reason and the message for a hibernated cluster.
Wait HibernatedWait();

// The newest configuration that any member holds. If no member responds, the voters in the state.
Configuration BestKnown(const WithState& cluster);

// Why the operator reaches no leader, and the remedy.
Wait WhyNoLeader(const WithoutLeader& cluster);

// The same, or nothing if there is a leader.
std::optional<Wait> Outage(const WithState& cluster);

// The voter is healthy, and the Service sends clients to it.
bool TakesClients(const WithState& cluster, const ConfigMember& voter);
// A sentence on why the voter takes no clients.
std::string WhyNoClients(const WithState& cluster, const ConfigMember& voter);

// The first thing that is wrong with a voter, if any.
std::optional<Wait> DegradedReason(const WithLeader& cluster);

}  // namespace quorate::plan

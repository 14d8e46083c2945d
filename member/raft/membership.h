// Questions about a configuration, and the rules for changing one.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <string>
#include <variant>

#include "member/raft/types.h"

namespace quorate::raft {

inline constexpr int kMaxVoters = 9;

// Null if there is no such member.
const api::Member* FindMember(const api::Configuration& configuration, MemberId id);
bool IsVoter(const api::Configuration& configuration, MemberId id);
// A joining voter is neither a voter nor a learner.
bool IsLearner(const api::Configuration& configuration, MemberId id);
bool WasRemoved(const api::Configuration& configuration, MemberId id);

// The highest value that a majority of the voters has reached. Zero if there are no voters.
uint64_t MajorityValue(const api::Configuration& configuration,
                       absl::FunctionRef<uint64_t(MemberId)> value);
bool HasMajority(const api::Configuration& configuration, absl::FunctionRef<bool(MemberId)> agrees);

api::Refusal Refuse(api::Refusal::Reason reason, std::string detail);

// The configuration that `change` makes of `current`, still with its old index, or the reason
// why it must not be made. `peers` is the leader's view of every member but itself.
std::variant<api::Configuration, api::Refusal> DecideChange(const api::Configuration& current,
                                                            const api::MembershipChange& change,
                                                            std::span<const PeerView> peers,
                                                            const Settings& settings);

}  // namespace quorate::raft

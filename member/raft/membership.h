// Queries about a configuration, and the rules for changing it.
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

// Returns `current` with `change` applied and its index unchanged, or the reason for rejecting the
// change. `peers` is the leader's view of all other members.
std::variant<api::Configuration, api::Refusal> DecideChange(const api::Configuration& current,
                                                            const api::MembershipChange& change,
                                                            std::span<const PeerView> peers,
                                                            const Settings& settings);

}  // namespace quorate::raft

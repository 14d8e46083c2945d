// What is left of a cluster that has lost its quorum, and whether the loss is for good. Silence
// proves nothing: a majority that the operator cannot see may still be serving.
#pragma once

#include <optional>
#include <string>

#include "operator/model/status.h"
#include "operator/plan/views.h"

namespace quorate::plan {

// Nothing unless the cluster is bootstrapped, has members, and is down because too few voters
// respond.
std::optional<QuorumLoss> AssessQuorumLoss(const WithState& cluster);

// Names a member whose writes a recovery could lose although that member is not lost.
std::optional<std::string> WhyNoAutomaticRecovery(const WithState& cluster);

// Proof that a member that does not respond is not running, and can never run again.
std::optional<std::string> ProofOfLoss(const WithState& cluster, const Member& member);

// Why the cluster cannot be recovered from the data of this member, which responds.
std::optional<std::string> WhyUnusable(const WithState& cluster, const Member& member,
                                       const Report& report);

// What a person runs to recover the cluster.
std::string RecoverCommand(const Cluster& resource, const State& state);

// What to append to the reason why an automatic recovery cannot read the archive.
std::string WithoutArchiveAdvice(const Cluster& resource, const State& state);

Point LogEnd(const Report& report);

// By term, then index, as in an election.
bool IsNewer(const Point& one, const Point& other);

}  // namespace quorate::plan

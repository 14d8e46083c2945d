// What is left of a cluster that has lost its quorum, and whether the loss is for good. Silence
// proves nothing: a majority that the operator cannot see may still be serving.
#pragma once

#include <optional>
#include <string>

#include "operator/model/status.h"
#include "operator/plan/facts.h"

namespace quorate::plan {

// Nothing unless the cluster is founded, has members, and is out of service for want of voters.
std::optional<QuorumLoss> AssessQuorumLoss(const Observed& observed);

// Names a member whose writes a recovery could lose although that member is not lost.
std::optional<std::string> WhyNoAutomaticRecovery(const Observed& observed);

// Proof that a member that does not answer is not running, and can never run again.
std::optional<std::string> ProofOfLoss(const Observed& observed, const Member& member);

// Why the cluster cannot be refounded on the data of a member that answers.
std::optional<std::string> WhyUnusable(const Observed& observed, const Member& member,
                                       const Report& report);

// What a person runs to recover the cluster.
std::string RecoverCommand(const Observed& observed);

// What to append to the reason why an automatic recovery cannot read the archive.
std::string WithoutArchiveAdvice(const Observed& observed);

Point LogEnd(const Report& report);

// By term, then index, as in an election.
bool IsNewer(const Point& one, const Point& other);

}  // namespace quorate::plan

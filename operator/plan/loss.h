// When a member counts as lost. The operator's own blindness is never enough: it takes proof, or
// the leader's word that the member has been silent for spec.recovery.memberReplacement's time.
// A member whose disk is stalled answers the operator, and is judged as if it did not.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/facts.h"

namespace quorate::plan {

struct Loss {
  MemberId member{};
  std::string reason;
  // Only the data is gone. The member's node can take a replacement, even if no other can.
  bool in_place = false;
};

// Proof that the disk with this seat's incarnation no longer holds the member.
std::optional<Loss> DiskLoss(const Observed& observed, const ConfigMember& entry);

// Proof that the member can never be started on its claim again. It may still be running.
std::optional<Loss> StorageLoss(const Observed& observed, const Member& member);

// These two need a leader.
std::optional<Loss> LossOf(const Observed& observed, const ConfigMember& entry);
// The voter to replace first, other than `except`. None if replacement is turned off, or must wait
// for a person.
std::optional<Loss> NextToReplace(const Observed& observed, MemberId except = {});

// Why a newcomer that is not in the configuration will never get there.
std::optional<std::string> CannotJoin(const Observed& observed, const Member& joiner);

}  // namespace quorate::plan

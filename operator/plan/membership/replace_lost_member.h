// Decides that a member is lost, and begins its replacement. running_operation.h then supervises
// the new member, conf_changes.h adds, removes and promotes, and verification.h checks each change.
//
// That the operator cannot reach a member is never enough. It takes proof, or the leader's report
// that the member has been silent for spec.recovery.memberReplacement.unreachableFor. A member
// whose disk is stalled responds to the operator, but is judged as if it did not.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

struct Loss {
  MemberId member{};
  std::string reason;
  // Only the data is gone. The member's node can take a replacement, even if no other can.
  bool in_place = false;
};

// Proof that the disk with this entry's incarnation no longer holds the member.
std::optional<Loss> DiskLoss(const WithState& cluster, const ConfigMember& entry);

// Proof that the member can never be started on its PVC again. It may still be running.
std::optional<Loss> StorageLoss(const WithState& cluster, const Member& member);

// Why the member is lost, by proof or by silence.
std::optional<Loss> LossOf(const WithLeader& cluster, const ConfigMember& entry);
// The voter to replace first, other than `except`. None if replacement is turned off, or must wait
// for a person.
std::optional<Loss> NextToReplace(const WithLeader& cluster, MemberId except = {});

// Why a new member that is not in the configuration will never get there.
std::optional<std::string> CannotJoin(const WithState& cluster, const Member& new_member);

// ---- Rules

std::optional<Step> NoteMissingNodes(const WithState& cluster);
std::optional<Step> BeginReplacement(const Idle& cluster);

}  // namespace quorate::plan

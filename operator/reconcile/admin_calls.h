// What a step asks of a member's Admin service, and what the answer means. No I/O. The observation
// must have a state.
#pragma once

#include <string>

#include "member/common/api/admin.pb.h"
#include "member/common/base/status.h"
#include "operator/model/observed.h"

namespace quorate::reconcile {

admin::v1::FoundRequest RequestToFound(const model::Observed& observed,
                                       const model::ConfigMember& seed_member,
                                       const std::string& root_password);
admin::v1::JoinRequest RequestToJoin(const model::Observed& observed,
                                     const model::ConfigMember& learner);
api::MembershipChange RequestToChange(const model::Observed& observed,
                                      const model::MembershipChange& change);

// Aborted for a refusal that passes by itself, such as a learner that is behind.
absl::Status Refused(const api::Refusal& refusal);
absl::Status ResultOf(const absl::StatusOr<api::ChangeOutcome>& answer);

}  // namespace quorate::reconcile

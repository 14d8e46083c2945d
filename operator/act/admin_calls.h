// Builds the requests to a member's Admin service, and interprets the responses. No I/O. The
// observation must have a state.
#pragma once

#include <string>

#include "member/common/api/admin.pb.h"
#include "member/common/base/status.h"
#include "operator/model/observed.h"

namespace quorate::act {

admin::v1::FoundRequest RequestToBootstrap(const model::Observed& observed,
                                           const model::ConfigMember& seed_member,
                                           const std::string& root_password);
admin::v1::JoinRequest RequestToJoin(const model::Observed& observed,
                                     const model::ConfigMember& learner);
api::MembershipChange RequestToChange(const model::Observed& observed,
                                      const model::MembershipChange& change);

// Aborted for a temporary refusal, such as a learner that is behind.
absl::Status StatusOfRefusal(const api::Refusal& refusal);
absl::Status ResultOf(const absl::StatusOr<api::ChangeOutcome>& response);

}  // namespace quorate::act

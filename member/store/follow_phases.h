// The steps of a promotion and of a demotion that touch no data. A step that fails changes nothing.
#pragma once

#include "member/common/api/follow.pb.h"
#include "member/common/base/status.h"

namespace quorate::store {

absl::Status RequestPromotion(const admin::v1::PromoteRequest& request,
                              admin::v1::FollowState& state);

// Fails unless the promotion `id` is still to be decided.
absl::Status CheckUndecided(uint64_t id, const admin::v1::FollowState& state);

absl::Status RefusePromotion(uint64_t id, const std::string& reason, admin::v1::FollowState& state);

absl::Status BeginFencing(uint64_t id, const admin::v1::SourceFence& fence,
                          admin::v1::FollowState& state);

absl::Status EndAbort(const admin::v1::SourceFence& lifted, admin::v1::FollowState& state);

absl::Status Demote(const admin::v1::DemoteRequest& request, admin::v1::FollowState& state);

}  // namespace quorate::store

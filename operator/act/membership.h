// The steps that call members to change the membership, the leader or the alarms.
#pragma once

#include "member/common/api/admin.pb.h"
#include "operator/io/member_client.h"
#include "operator/model/step.h"
#include "operator/observe/view.h"

namespace quorate::act {

// Names the seed member, and gives root's password.
admin::v1::FoundRequest BootstrapRequest(const observe::View& view,
                                         const model::ConfigMember& seed_member);

absl::Status Execute(const model::BootstrapSeed& step, const observe::View& view,
                     io::MemberClient& members);
absl::Status Execute(const model::Join& step, const observe::View& view, io::MemberClient& members);
absl::Status Execute(const model::ChangeMembership& step, const observe::View& view,
                     io::MemberClient& members);
absl::Status Execute(const model::ClearAlarm& step, io::MemberClient& members);
absl::Status Execute(const model::PromoteStandby& step, io::MemberClient& members);
absl::Status Execute(const model::MoveLeader& step, io::MemberClient& members);

}  // namespace quorate::act

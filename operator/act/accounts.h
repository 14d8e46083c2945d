#pragma once

#include "operator/io/member_client.h"
#include "operator/model/step.h"
#include "operator/observe/view.h"

namespace quorate::act {

// Makes one call to the leader's Auth service.
absl::Status Execute(const model::ChangeAccounts& step, const observe::View& view,
                     io::MemberClient& members);

absl::Status Execute(const model::SetQuota& step, io::MemberClient& members);

}  // namespace quorate::act

#pragma once

#include "member/follow/leader/source_check.h"
#include "member/follow/source_client.h"

namespace quorate::follow {

// Nothing for an etcd. A Quorate answers from its own state, even while it is a standby.
Fetch<std::optional<admin::v1::FollowStatus>> AskIfQuorate(SourceClient& source);

// It fails unless the standby's credential is root's. `quorate` is what AskIfQuorate gave.
Fetch<SourceInfo> Identify(SourceClient& source, std::optional<admin::v1::FollowStatus> quorate);

}  // namespace quorate::follow

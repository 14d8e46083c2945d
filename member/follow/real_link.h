#pragma once

#include <memory>

#include "member/common/net/event_loop.h"
#include "member/follow/connectors.h"
#include "member/follow/settings.h"

namespace quorate::follow {

// Starts to connect to --follow-endpoints. `loop` and `clock` must outlive the result.
//
// The files of --follow-credentials-dir may come, go and change at any time. If they cannot be
// used, the link says so, and the member still starts: it may be the primary by now.
std::shared_ptr<Link> RealLink(net::EventLoop& loop, const Clock& clock, const Settings& settings);

}  // namespace quorate::follow

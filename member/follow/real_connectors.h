#pragma once

#include "member/common/net/event_loop.h"
#include "member/follow/connectors.h"
#include "member/follow/settings.h"

namespace quorate::follow {

// `loop` and `clock` must outlive the result.
Connectors RealConnectors(net::EventLoop& loop, const Clock& clock, const Settings& settings,
                          const std::string& data_dir);

}  // namespace quorate::follow

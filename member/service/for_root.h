#pragma once

#include <utility>

#include "member/requests/requests.h"

namespace quorate::service {

// Calls `handler(replica, request, reply)` if the caller is root.
template <typename Request, typename Response, typename Handler>
void HandleIfRoot(replica::Replica& replica, api::Caller caller, Request request,
                  Reply<Response> reply, Handler handler) {
  requests::RequireRoot(replica, std::move(caller),
                        [&replica, handler, request = std::move(request),
                         reply = std::move(reply)](const absl::Status& allowed) mutable {
                          if (!allowed.ok()) return reply(allowed);
                          handler(replica, request, std::move(reply));
                        });
}

}  // namespace quorate::service

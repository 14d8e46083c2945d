// What etcd's peer listener answers to the HTTP health checks of load balancers and tools. No I/O.
#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>
#include <string_view>

namespace quorate::peer {

// For the first bytes of a connection. Returns the whole response, after which the connection must
// be closed, or an empty string if the request is incomplete. Returns nothing if the bytes are not
// an HTTP request, or are a request of an etcd that takes us for its peer.
std::optional<std::string> AnswerHttpCheck(std::string_view bytes, absl::Time now);

}  // namespace quorate::peer

// The gateway over a WebSocket, as etcd serves it with tmc/grpc-websocket-proxy. The client's
// messages are the body of a POST, and each line of the response is a message.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "member/common/net/exchange.h"

namespace quorate::rpc {

// Completes the handshake that the request asks for, or responds why it is not valid and returns
// false.
bool OpenWebSocket(net::Exchange& exchange);

// A browser cannot set a WebSocket's headers. So the token is in the cookie "token", or else
// follows "Bearer," in the list of subprotocols. Empty if there is none.
std::string_view WebSocketToken(const net::Exchange& exchange);

// Whether the request comes from a page of another origin, which --cors does not name. A browser
// sends its certificate for such a page too, and lets the page POST, or read a WebSocket's
// messages.
bool IsFromForeignPage(const net::Exchange& exchange);

// Ends the exchange's input after its first JSON object, and then calls `then`. It does so early if
// the input is malformed, is longer than `limit`, or overloads the server.
void AwaitFirstObject(const std::shared_ptr<net::Exchange>& exchange, size_t limit,
                      const std::function<void()>& then);

}  // namespace quorate::rpc

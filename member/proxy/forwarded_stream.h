#pragma once

#include <memory>

#include "member/proxy/services.h"

namespace quorate::proxy {

// Forwards one request, and its responses as fast as the client reads them. If the client
// disconnects, the call to the member is cancelled. `method` must outlive the result.
//
// A stream of bulk data first waits for room in the buffers, because the member sends a window of
// data before flow control can stop it.
std::unique_ptr<rpc::StreamHandler> ForwardStream(const Components& components,
                                                  const rpc::Router::Method& method, Caller caller,
                                                  google::protobuf::Message& request,
                                                  rpc::Stream& client);

}  // namespace quorate::proxy

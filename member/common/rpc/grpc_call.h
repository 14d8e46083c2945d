#pragma once

#include <memory>

#include "member/common/net/exchange.h"
#include "member/common/rpc/decompressor.h"
#include "member/common/rpc/router.h"
#include "member/common/rpc/stream_call.h"

namespace quorate::rpc {

// The largest message that is read. As in etcd, a request that is a little over --max-request-bytes
// is read, and gets "request is too large".
inline size_t MaxMessageBytes(uint64_t max_request_bytes) {
  return max_request_bytes + (512 << 10);
}

// For a body that begins with a compressed message, and has ended or is already too long. Calls
// `then` once the body holds the plain message, now or later, or responds with the error.
void DecompressGrpcRequest(Decompressor& decompressor,
                           const std::shared_ptr<net::Exchange>& exchange, Task then);

// Reads the only request of a call from a body that has ended, or is already too long.
absl::Status ReadGrpcRequest(net::Exchange& exchange, size_t max_message_bytes,
                             google::protobuf::Message& request);

// The unary gRPC call on an exchange whose body has ended, or is already too long.
std::unique_ptr<Call> NewGrpcCall(Executor& executor, std::shared_ptr<net::Exchange> exchange,
                                  size_t max_message_bytes);

// A gRPC call of any other kind.
std::unique_ptr<StreamCall> NewGrpcStream(Executor& executor,
                                          std::shared_ptr<net::Exchange> exchange,
                                          const Router::Method& method, Decompressor& decompressor);

}  // namespace quorate::rpc

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "member/common/api/command.pb.h"
#include "member/common/rpc/stream.h"
#include "member/service/stream_caller.h"

namespace quorate::watch {
class Hub;
}  // namespace quorate::watch

namespace quorate::service {

// A place in the queue of a lock or an election. See recipes.h.
struct QueueRequest {
  std::string name;
  // Zero asks for a new lease of a minute, which nobody renews.
  int64_t lease = 0;
  // Unset leaves the value of a key that exists already.
  std::optional<std::string> value;
};

struct Acquisition {
  const mvccpb::KeyValue& key;
  // As of the write that joined the queue, and of the read that found the key at its head.
  etcdserverpb::ResponseHeader joined;
  etcdserverpb::ResponseHeader acquired;
};

// Joins the queue and waits to be at its head. Then `on_acquired` sends the response, and the call
// is finished. If the call ends in any other way, it leaves the queue: see withdrawal.h.
std::unique_ptr<rpc::StreamHandler> StartLockWaiter(
    watch::Hub& hub, StreamCaller caller, QueueRequest request, rpc::Stream& stream,
    std::function<void(const Acquisition&)> on_acquired);

}  // namespace quorate::service

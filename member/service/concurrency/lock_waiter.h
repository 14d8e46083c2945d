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

// A request to join the queue of a lock or an election. See queue.h.
struct QueueRequest {
  std::string name;
  // Zero grants a new lease of one minute, which nobody renews.
  int64_t lease = 0;
  // If unset, an existing key keeps its value.
  std::optional<std::string> value;
};

struct Acquisition {
  const mvccpb::KeyValue& key;
  // The headers of the write that joined the queue, and of the read that found the key at the head.
  etcdserverpb::ResponseHeader joined;
  etcdserverpb::ResponseHeader acquired;
};

// Joins the queue, and waits until the key is at the head. Then `on_acquired` must send the
// response, and the call finishes. If the call ends in any other way, it leaves the queue: see
// key_cleanup.h.
std::unique_ptr<rpc::StreamHandler> StartLockWaiter(
    watch::Hub& hub, StreamCaller caller, QueueRequest request, rpc::Stream& stream,
    std::function<void(const Acquisition&)> on_acquired);

}  // namespace quorate::service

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
struct Bid {
  std::string name;
  // Zero asks for a new lease of a minute, which nobody renews.
  int64_t lease = 0;
  // Unset leaves the value of a key that exists already.
  std::optional<std::string> value;
};

struct Victory {
  const mvccpb::KeyValue& key;
  // As of the write that joined the queue, and of the read that found the key at its head.
  etcdserverpb::ResponseHeader joined;
  etcdserverpb::ResponseHeader won;
};

// Joins the queue and waits to be at its head. Then `on_victory` sends the response, and the call
// is finished. If the call ends in any other way, it leaves the queue: see withdrawal.h.
std::unique_ptr<rpc::StreamHandler> Contend(watch::Hub& hub, LastingCaller caller, Bid bid,
                                            rpc::Stream& stream,
                                            std::function<void(const Victory&)> on_victory);

}  // namespace quorate::service

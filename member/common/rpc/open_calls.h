#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <list>
#include <memory>

#include "member/common/rpc/stream_call.h"

namespace quorate::rpc {

// Owns the streams and blocking calls, and ends them when this server can no longer serve them.
class OpenCalls {
 public:
  // `max_calls` can only lower the default limit.
  OpenCalls(Executor& executor, std::function<bool()> has_leader, Duration election_timeout,
            size_t max_calls);
  ~OpenCalls();

  // A call that requires a leader ends after three election timeouts without a leader.
  void Start(std::unique_ptr<StreamCall> call, CallContext context,
             google::protobuf::Message& request, CallMeter meter);

  // Ends every call with Unavailable, so that clients go to another endpoint. Later calls end the
  // same way, except on the admin listener, where a fenced member must still serve Export.
  void Close();

  // Ends each call for whose method `check` returns an error.
  void EndIf(absl::FunctionRef<absl::Status(const Router::Method&)> check);

 private:
  struct Entry {
    std::unique_ptr<StreamCall> call;
    bool needs_leader;
  };

  void CheckLeaderLater();

  Executor& executor_;
  const std::function<bool()> has_leader_;
  const Duration election_timeout_;
  const size_t max_calls_;
  MemoryWaitQueue memory_waiters_;
  std::list<Entry> calls_;
  int leaderless_checks_ = 0;
  bool closed_ = false;
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::rpc

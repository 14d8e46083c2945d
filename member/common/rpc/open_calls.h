#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <list>
#include <memory>

#include "member/common/rpc/stream_call.h"

namespace quorate::rpc {

// Owns the calls that last, and ends them when this member is of no more use to their clients.
class OpenCalls {
 public:
  // `max_calls` can only lower the usual limit.
  OpenCalls(Executor& executor, std::function<bool()> has_leader, Duration election_timeout,
            size_t max_calls);
  ~OpenCalls();

  // A call that needs a leader ends once this member has been without one for a while.
  void Start(std::unique_ptr<StreamCall> call, CallContext context,
             google::protobuf::Message& request, CallMeter meter);

  // Ends every call with Unavailable, so that clients go elsewhere. So it does with later ones,
  // unless they come from the admin listener, where a fenced member must still serve Export.
  void Close();

  // Ends each call for whose method `objection` gives an error.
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
  net::Lifetime lifetime_;
};

}  // namespace quorate::rpc

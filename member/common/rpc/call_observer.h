#pragma once

#include <absl/container/inlined_vector.h>
#include <google/protobuf/message.h>

#include <memory>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::rpc {

// Is told what one call does. Sizes are those of protobuf's encoding. A call can outlive the
// server.
class CallObserver {
 public:
  virtual ~CallObserver() = default;

  // An error refuses the call. Only the requests of a bidirectional stream cannot be refused.
  virtual absl::Status OnRequest(const google::protobuf::Message& request, size_t bytes) = 0;
  virtual void OnResponse(size_t /*bytes*/) {}
  // A stream has refused its last request, and goes on.
  virtual void OnRefusal(const absl::Status& /*status*/) {}
  virtual void OnEnd(const absl::Status& status, Instant start, Instant end) = 0;
};

using CallObservers = absl::InlinedVector<std::unique_ptr<CallObserver>, 3>;

}  // namespace quorate::rpc

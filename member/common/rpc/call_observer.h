#pragma once

#include <google/protobuf/message.h>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::rpc {

// Is told what one call does. Sizes are those of protobuf's encoding. A call can outlive the
// server.
class CallObserver {
 public:
  virtual ~CallObserver() = default;

  virtual void OnRequest(const google::protobuf::Message& request, size_t bytes) = 0;
  virtual void OnResponse(size_t bytes) = 0;
  virtual void OnEnd(absl::StatusCode code, Instant start, Instant end) = 0;
};

}  // namespace quorate::rpc

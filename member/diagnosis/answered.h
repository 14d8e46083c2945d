#pragma once

#include <algorithm>
#include <string_view>

#include "member/common/base/errors.h"
#include "member/common/base/request_phases.h"
#include "member/common/base/status.h"

namespace quorate::diagnosis {

// A unary call that has been answered.
struct Answered {
  // Such as "/etcdserverpb.KV/Range".
  std::string_view path;
  absl::StatusCode code{};
  uint64_t received_bytes = 0;
  uint64_t sent_bytes = 0;
  // Until the response was ready, and from then until the connection had written it.
  Duration handling{};
  Duration sending{};
  RequestPhases phases;
};

// Whether the caller cannot know if the call has had an effect.
inline bool IsFailure(absl::StatusCode code) {
  using enum absl::StatusCode;
  return code == kUnavailable || code == kDeadlineExceeded || code == kInternal || code == kUnknown;
}

// Some refusals have the code Unknown, as in etcd.
inline bool IsFailure(const absl::Status& status) {
  return IsFailure(status.code()) && status != errors::TooManyRequests() &&
         status != errors::NoPasswordUser();
}

// The call's phases, cut so that they fit into its handling. They were read from a clock that ticks
// once for many requests, and so may overshoot.
struct Breakdown : RequestPhases {
  explicit Breakdown(const Answered& call) : queue(call.handling) {
    for (const auto phase : {&RequestPhases::apply, &RequestPhases::disk, &RequestPhases::quorum}) {
      this->*phase = std::clamp(call.phases.*phase, Duration{}, queue);
      queue -= this->*phase;
    }
  }

  Duration queue;
};

}  // namespace quorate::diagnosis

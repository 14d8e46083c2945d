#pragma once

#include <functional>
#include <memory>

#include "member/common/net/exchange.h"
#include "member/common/rpc/call_observer.h"
#include "member/diagnosis/slow_requests.h"
#include "member/diagnosis/spans.h"
#include "member/diagnosis/traffic.h"

namespace quorate::diagnosis {

// Counts the calls of etcd's API for their callers, logs the slow ones, and traces some. Use it on
// the loop.
class CallRecorder : public std::enable_shared_from_this<CallRecorder> {
 public:
  // Returns the caller's name, or nothing if this member knows of none.
  using UserOf = std::function<std::string_view(const api::Caller&)>;

  // Calls share it, because they can outlive the server. They do not use `user_of` then.
  CallRecorder(const Thresholds& thresholds, UserOf user_of);

  // From now on, `take` gets the span of each unary call that is traced.
  void Trace(int64_t samples_per_million, std::function<void(otlp::Span)> take);

  // For a method of etcd's API.
  std::unique_ptr<rpc::CallObserver> Observe(const rpc::Router::Method& method,
                                             const rpc::CallContext& context,
                                             const std::shared_ptr<net::Exchange>& exchange);

  const Traffic& traffic() const { return traffic_; }
  const SlowRequests& slow_requests() const { return slow_requests_; }

 private:
  class Observer;
  class UnaryObserver;
  class StreamObserver;

  std::unique_ptr<otlp::Span> SpanFor(const net::Exchange& exchange);
  // `span` is null if the call is not traced.
  void Finish(const Subject& subject, const Answered& call, otlp::Span* span);

  const bool log_names_;
  const UserOf user_of_;
  Traffic traffic_;
  SlowRequests slow_requests_;
  int64_t samples_per_million_ = 0;
  std::function<void(otlp::Span)> take_span_;
  SystemRandom random_;
};

}  // namespace quorate::diagnosis

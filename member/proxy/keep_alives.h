// Lease renewals. Callers with the same identity share one stream to the cluster, and concurrent
// renewals of one lease share one request. A caller never gets the response to a request that was
// sent before its own arrived. So a response guarantees as much as a member's response does.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "member/common/api/lease.pb.h"
#include "member/common/base/executor.h"
#include "member/common/net/lifetime.h"
#include "member/proxy/upstream.h"

namespace quorate::proxy {

class Renewer {
 public:
  using Callback = Reply<etcdserverpb::LeaseKeepAliveResponse>;

  Renewer(Executor& executor, Upstream& upstream, Caller caller)
      : executor_(executor), upstream_(upstream), caller_(std::move(caller)) {}

  // `reply` is called later, or never if the renewer is destroyed first. It must not destroy the
  // renewer.
  void Renew(int64_t lease, Callback reply);

 private:
  struct Request {
    int64_t lease;
    std::vector<Callback> replies;
  };

  void SendLater();
  void Send();
  void OnMessage(std::string_view bytes);
  void OnEnd(const absl::Status& status);
  void ReplyToOldest(const absl::StatusOr<etcdserverpb::LeaseKeepAliveResponse>& outcome);

  Executor& executor_;
  Upstream& upstream_;
  const Caller caller_;
  std::unique_ptr<Upstream::Stream> stream_;
  std::map<int64_t, std::vector<Callback>> unsent_;
  // A member responds in order.
  std::deque<Request> sent_;
  std::set<int64_t> leases_sent_;
  int failures_in_a_row_ = 0;
  bool send_due_ = false;
  net::LifetimeToken lifetime_;
};

// It must outlive the renewers.
class KeepAlives {
 public:
  KeepAlives(Executor& executor, Upstream& upstream) : executor_(executor), upstream_(upstream) {}

  // The renewer is destroyed with the last pointer to it.
  std::shared_ptr<Renewer> For(const Caller& caller);
  size_t size() const { return renewers_.size(); }

 private:
  Executor& executor_;
  Upstream& upstream_;
  // By token and certificate name.
  std::map<std::pair<std::string, std::string>, std::weak_ptr<Renewer>> renewers_;
};

}  // namespace quorate::proxy

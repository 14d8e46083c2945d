#pragma once

#include <memory>

#include "member/common/rpc/call_observer.h"
#include "member/common/rpc/router.h"
#include "member/host/host.h"
#include "member/requests/fair_shares.h"

namespace quorate::service {

// Refuses the calls of a user who is over a quota of requests, or over a fair share.
class TenantGate {
 public:
  TenantGate(const host::Host& host, const replica::Options& options)
      : host_(host), shares_(std::make_shared<requests::FairShares>(options.max_pending_bytes)) {}

  // For a method of etcd's API. Null if the call is never refused: without auth there are no users,
  // and a refused watch or keep-alive stream would cost a tenant its locks and its caches.
  std::unique_ptr<rpc::CallObserver> Observe(const rpc::Router::Method& method,
                                             const api::Caller& caller) const;

 private:
  const host::Host& host_;
  // Calls share it, because they can outlive the server.
  const std::shared_ptr<requests::FairShares> shares_;
};

}  // namespace quorate::service

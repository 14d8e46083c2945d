#pragma once

#include "member/common/base/memory_budget.h"
#include "member/common/rpc/router.h"
#include "member/proxy/discovery.h"
#include "member/proxy/hub.h"
#include "member/proxy/keep_alives.h"

namespace quorate::proxy {

// These must outlive any use of the router.
struct Components {
  Executor& executor;
  std::shared_ptr<MemoryBudget> buffers;
  Upstream& upstream;
  const KeySpace& keys;
  Hub& hub;
  KeepAlives& keep_alives;
  Discovery& discovery;
  // Turns serializable reads into linearizable reads, so that no read returns older data after the
  // proxy switches to another member.
  bool ordered_reads = false;
};

// Serves all of etcd's API, over gRPC and the gateway. Quorate's own services are left out.
void AddServices(rpc::Router& router, const Components& components);

}  // namespace quorate::proxy

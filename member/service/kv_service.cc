#include "member/service/kv_service.h"

#include "member/replica/kv_requests.h"
#include "member/service/etcd_methods.h"

namespace quorate::service {

void AddKvService(Router& router, replica::Host& host) {
  EtcdMethods methods(router, host, "KV");
  methods.Add("Range", replica::Range,
              [](const etcdserverpb::RangeRequest& request) { return request.serializable(); });
  methods.Add("Put", replica::Put);
  methods.Add("DeleteRange", replica::DeleteRange);
  methods.Add("Txn", replica::Txn);
  methods.Add("Compact", replica::Compact);
}

}  // namespace quorate::service

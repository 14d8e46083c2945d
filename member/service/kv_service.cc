#include "member/service/kv_service.h"

#include "member/replica/kv_requests.h"
#include "member/service/etcd_methods.h"

namespace quorate::service {

void AddKvService(Router& router, replica::Host& host) {
  EtcdMethods methods(router, host, "KV");
  methods.Add("Range", "kv/range", replica::Range,
              [](const etcdserverpb::RangeRequest& request) { return request.serializable(); });
  methods.Add("Put", "kv/put", replica::Put);
  methods.Add("DeleteRange", "kv/deleterange", replica::DeleteRange);
  methods.Add("Txn", "kv/txn", replica::Txn);
  methods.Add("Compact", "kv/compaction", replica::Compact);
}

}  // namespace quorate::service

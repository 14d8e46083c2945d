#include "member/service/kv_service.h"

#include "member/requests/kv.h"
#include "member/service/etcd_methods.h"
#include "member/service/range_stream.h"

namespace quorate::service {

void AddKvService(rpc::Router& router, host::Host& host) {
  EtcdMethods methods(router, host, "KV");
  methods.Add("Range", requests::RangeEncoded,
              [](const etcdserverpb::RangeRequest& request) { return request.serializable(); });
  router.ServerStream<etcdserverpb::RangeRequest, etcdserverpb::RangeStreamResponse>(
      "/etcdserverpb.KV/RangeStream",
      [&host](api::Caller caller, etcdserverpb::RangeRequest request, rpc::Stream& stream) {
        return OpenRangeStream(host, std::move(caller), std::move(request), stream);
      });
  methods.Add("Put", requests::Put);
  methods.Add("DeleteRange", requests::DeleteRange);
  methods.Add("Txn", requests::Txn);
  methods.Add("Compact", requests::Compact);
}

}  // namespace quorate::service

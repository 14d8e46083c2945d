#pragma once

#include "member/common/api/kv.pb.h"
#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// Serves one call of KV/RangeStream: a Range in chunks, which are read only as fast as the client
// takes them, and all at the revision of the first.
//
// The call holds no view of the store between two chunks, so a slow client keeps nothing on disk.
// As in etcd, it fails if its revision is compacted meanwhile. It also fails if its caller loses
// the permission.
rpc::Router::OpenResult OpenRangeStream(const host::Host& host, api::Caller caller,
                                        etcdserverpb::RangeRequest request, rpc::Stream& stream);

}  // namespace quorate::service

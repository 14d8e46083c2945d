#pragma once

#include <memory>

#include "member/common/api/lease.pb.h"
#include "member/common/rpc/stream.h"

namespace quorate::rpc {

using Renew = absl::AnyInvocable<void(const etcdserverpb::LeaseKeepAliveRequest&,
                                      Reply<etcdserverpb::LeaseKeepAliveResponse>)>;

// Serves a LeaseKeepAlive stream. Renewals run concurrently, so that they share the leader's
// ReadIndex rounds, but the responses are in order. The first error ends the stream.
std::unique_ptr<StreamHandler> NewKeepAliveCall(Stream& stream, Renew renew);

}  // namespace quorate::rpc

#pragma once

#include <string>

#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// Who made a call that lasts. The store judges a replicated token with each request, but knows
// nothing of a signed token's expiry. So each request of such a call must ask here for its caller.
class StreamCaller {
 public:
  // The host outlives it.
  StreamCaller(const host::Host& host, const rpc::CallContext& context)
      : host_(host), caller_(context.caller), token_(caller_.has_claims() ? context.token : "") {}

  api::Caller Current() const { return token_.empty() ? caller_ : host_.CallerWithToken(token_); }

 private:
  const host::Host& host_;
  api::Caller caller_;
  // Empty unless it is a signed one.
  std::string token_;
};

}  // namespace quorate::service

#pragma once

#include <string>

#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// The caller of a long-running call. The store checks a replicated token on each request, but does
// not know when a signed token (JWT) expires. So each request that the call makes must get its
// caller from Current().
class StreamCaller {
 public:
  // The host must outlive this object.
  StreamCaller(const host::Host& host, const rpc::CallContext& context)
      : host_(host), caller_(context.caller), token_(caller_.has_claims() ? context.token : "") {}

  api::Caller Current() const { return token_.empty() ? caller_ : host_.CallerWithToken(token_); }

 private:
  const host::Host& host_;
  api::Caller caller_;
  // Empty unless the token is a signed token.
  std::string token_;
};

}  // namespace quorate::service

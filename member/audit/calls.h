#pragma once

#include <functional>
#include <memory>

#include "member/audit/lines.h"
#include "member/audit/options.h"
#include "member/common/rpc/call_observer.h"
#include "member/common/rpc/router.h"

namespace quorate::audit {

// Finds the calls that need a line of their own. A write that succeeds needs none, because every
// member logs it as a change. So it is logged even if the member that took it dies.
struct CallAudit {
  Level level{};
  // Null while the member has no state.
  std::function<const store::Store*()> store;
  std::function<void(const CallLine&, const absl::Status&)> take;
};

// Also adds the client's address to the context's caller. The call does nothing once `audit` is
// destroyed.
std::unique_ptr<rpc::CallObserver> Observe(const std::shared_ptr<const CallAudit>& audit,
                                           const rpc::Router::Method& method,
                                           rpc::CallContext& context);

}  // namespace quorate::audit

#pragma once

#include <string>
#include <vector>

#include "member/common/net/exchange.h"

namespace quorate::rpc {

// Which requests a client port lets through.
struct HttpPolicy {
  bool grpc = true;
  bool http = true;
  bool gateway = true;
  // The origins of the web pages that may call, and the hosts that HTTP requests may name. An empty
  // list allows all, and so does "*". Neither applies to gRPC, which browsers cannot speak.
  std::vector<std::string> origins;
  std::vector<std::string> hosts;

  // Returns true, or answers with the refusal. The policy must outlive the exchange's use.
  bool Admit(net::Exchange& exchange) const;
};

}  // namespace quorate::rpc

#pragma once

#include <string>
#include <vector>

#include "member/common/net/exchange.h"

namespace quorate::rpc {

// Which requests a client port accepts.
struct HttpPolicy {
  bool grpc = true;
  bool http = true;
  bool gateway = true;
  // The allowed origins of web pages (CORS), and the allowed Host headers. An empty list or "*"
  // allows all. Neither list applies to gRPC, which browsers cannot use.
  std::vector<std::string> origins;
  std::vector<std::string> hosts;

  // Returns true, or responds with the rejection. The policy must outlive any use of the exchange.
  bool Admit(net::Exchange& exchange) const;
};

}  // namespace quorate::rpc

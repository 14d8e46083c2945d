#pragma once

#include <memory>

#include "member/net/exchange.h"
#include "member/service/router.h"

namespace quorate::service {

// The unary gRPC call on an exchange whose body has ended, or is already too long.
std::unique_ptr<Call> NewGrpcCall(std::shared_ptr<net::Exchange> exchange,
                                  size_t max_message_bytes);

}  // namespace quorate::service

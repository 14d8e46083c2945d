// etcd's JSON gateway: the RPCs as POST requests, in protobuf's JSON mapping.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "member/net/exchange.h"
#include "member/service/router.h"

namespace quorate::service {

// `path` as the router knows it. Nothing if it is not under the gateway.
std::optional<std::string> GatewayPath(std::string_view path);

// The unary call on an exchange whose body has ended, or is already too long.
std::unique_ptr<Call> NewGatewayCall(std::shared_ptr<net::Exchange> exchange, size_t max_body_bytes,
                                     size_t max_message_bytes);

void FailGateway(net::Exchange& exchange, const absl::Status& status);

}  // namespace quorate::service

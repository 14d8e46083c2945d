// Helpers for all responses over plain HTTP.
#pragma once

#include <string>
#include <string_view>

#include "member/common/net/exchange.h"

namespace quorate::rpc {

inline constexpr std::string_view kJson = "application/json";
inline constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

// Responds with etcd's CORS headers, if the exchange has an allowed origin. An empty body has no
// content type. `extra` is one more header, if it has a name.
void Respond(net::Exchange& exchange, int status, std::string_view content_type, std::string body,
             net::Header extra = {});

void RespondNotFound(net::Exchange& exchange);
// Sends the same headers, for a JSON body that follows in chunks.
void BeginResponse(net::Exchange& exchange, int status);

// `text` as a JSON string, with its quotes.
std::string JsonString(std::string_view text);

}  // namespace quorate::rpc

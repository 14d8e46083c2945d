// The redirects of Go's ServeMux, which etcd's listeners have.
#pragma once

#include <string>
#include <string_view>

#include "member/common/net/exchange.h"

namespace quorate::rpc {

// `path` without empty, "." and ".." segments. It begins with "/", and keeps a "/" at its end.
std::string CleanPath(std::string_view path);

// Returns false if `path` is the request's own path. Otherwise it responds with a redirect to
// `path`, which keeps the method, the body and the query.
bool RedirectUnlessAt(net::Exchange& exchange, std::string_view path);

}  // namespace quorate::rpc

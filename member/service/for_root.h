#pragma once

#include <utility>

#include "member/common/client/connection.h"
#include "member/common/rpc/router.h"
#include "member/host/host.h"
#include "member/requests/requests.h"

namespace quorate::service {

// Calls `handler(replica, request, reply)` if the caller is root.
template <typename Request, typename Response, typename Handler>
void HandleIfRoot(replica::Replica& replica, api::Caller caller, Request request,
                  Reply<Response> reply, Handler handler,
                  requests::Consistency consistency = requests::Consistency::kSerializable) {
  requests::Read(replica, std::move(caller), consistency,
                 [&replica, handler, request = std::move(request), reply = std::move(reply)](
                     const absl::StatusOr<store::Principal>& principal) mutable {
                   const absl::Status allowed =
                       principal.ok() ? principal->RequireRoot() : principal.status();
                   if (!allowed.ok()) return reply(allowed);
                   handler(replica, request, std::move(reply));
                 });
}

// Serves `method` to root alone. `handler` is a
// `void(replica::Replica&, const api::Caller&, const Request&, Reply<Response>)`.
template <typename Request, typename Response, typename Handler>
void AddForRoot(rpc::Router& router, const host::Host& host,
                client::Method<Request, Response> method, requests::Consistency consistency,
                Handler handler) {
  router.Unary<Request, Response>(
      method.path, [&host, consistency, handler](const api::Caller& caller, Request request,
                                                 Reply<Response> reply) {
        const absl::StatusOr<replica::Replica*> replica = host.replica();
        if (!replica.ok()) return reply(replica.status());
        HandleIfRoot(
            **replica, caller, std::move(request), std::move(reply),
            [handler, caller](replica::Replica& running, const Request& allowed,
                              Reply<Response> respond) {
              handler(running, caller, allowed, std::move(respond));
            },
            consistency);
      });
}

}  // namespace quorate::service

#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "member/api/header.pb.h"
#include "member/base/errors.h"
#include "member/replica/host.h"
#include "member/service/router.h"

namespace quorate::service {

// Adds the methods of one of etcd's services. It turns callers away unless there is a replica
// that may serve them, and completes the header of each reply.
class EtcdMethods {
 public:
  template <typename Request, typename Response>
  using Handler = void (*)(replica::Replica&, api::Caller, Request, Reply<Response>);

  template <typename Request>
  using LearnerRule = bool (*)(const Request&);

  // `service` is a name such as "KV". Gateway paths are given without the leading "/v3/".
  EtcdMethods(Router& router, replica::Host& host, std::string service)
      : router_(router), host_(host), service_(std::move(service)) {}

  // A learner serves only the requests for which `on_learner` is true. A reply that has no header
  // is given one with the current revision.
  template <typename Request, typename Response>
  void Add(std::string_view method, std::string_view gateway_path,
           Handler<Request, Response> handler,
           std::type_identity_t<LearnerRule<Request>> on_learner = nullptr) {
    router_.Unary<Request, Response>(
        fmt::format("/etcdserverpb.{}/{}", service_, method), fmt::format("/v3/{}", gateway_path),
        [&host = host_, handler, on_learner](api::Caller caller, Request request,
                                             Reply<Response> reply) {
          const absl::StatusOr<replica::Replica*> replica = host.replica();
          if (!replica.ok()) return reply(replica.status());
          if (host.is_learner() && (on_learner == nullptr || !on_learner(request))) {
            return reply(errors::NotForLearner());
          }
          handler(**replica, std::move(caller), std::move(request),
                  [&host, &replica = **replica,
                   reply = std::move(reply)](absl::StatusOr<Response> response) mutable {
                    if (response.ok()) {
                      const bool had_header = response->has_header();
                      Complete(host, replica, had_header, *response->mutable_header());
                    }
                    reply(std::move(response));
                  });
        });
  }

 private:
  static void Complete(const replica::Host& host, const replica::Replica& replica,
                       bool has_revision, etcdserverpb::ResponseHeader& header);

  Router& router_;
  replica::Host& host_;
  std::string service_;
};

// A reply that passes an error on to `reply`, and anything else through `convert`.
template <typename From, typename To, typename Convert>
Reply<From> Then(Reply<To> reply, Convert convert) {
  return
      [reply = std::move(reply), convert = std::move(convert)](absl::StatusOr<From> from) mutable {
        if (!from.ok()) return reply(from.status());
        reply(convert(*std::move(from)));
      };
}

// A Done that answers `reply` with its error, or with `response`.
template <typename Response>
Done ThenAnswer(Reply<Response> reply, Response response = {}) {
  return [reply = std::move(reply), response = std::move(response)](absl::Status status) mutable {
    if (!status.ok()) return reply(std::move(status));
    reply(std::move(response));
  };
}

}  // namespace quorate::service

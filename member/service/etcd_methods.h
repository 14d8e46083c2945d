#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "member/common/api/header.pb.h"
#include "member/common/base/errors.h"
#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// The replica, unless the member is not running or is a learner.
absl::StatusOr<replica::Replica*> RunningVoter(const host::Host& host);

// Adds the methods of one of etcd's services. It rejects calls unless a replica is running and may
// serve them, and it completes the header of each response.
class EtcdMethods {
 public:
  template <typename Request, typename Response>
  using Handler = void (*)(replica::Replica&, api::Caller, Request, Reply<Response>);

  template <typename Request>
  using LearnerRule = bool (*)(const Request&);

  // `service` is a name such as "KV".
  EtcdMethods(rpc::Router& router, host::Host& host, std::string_view service,
              std::string_view package = "etcdserverpb")
      : router_(router), host_(host), service_(fmt::format("{}.{}", package, service)) {}

  // A learner serves only the requests for which `on_learner` is true. A response without a header
  // gets a header with the current revision.
  template <typename Request, typename Response>
  void Add(std::string_view method, Handler<Request, Response> handler,
           std::type_identity_t<LearnerRule<Request>> on_learner = nullptr) {
    router_.Unary<Request, Response>(
        fmt::format("/{}/{}", service_, method),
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

  static void Complete(const host::Host& host, const replica::Replica& replica, bool has_revision,
                       etcdserverpb::ResponseHeader& header);

 private:
  rpc::Router& router_;
  host::Host& host_;
  std::string service_;
};

}  // namespace quorate::service

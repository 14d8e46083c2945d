#include "member/service/health_service.h"

#include "member/common/api/health.pb.h"
#include "member/common/base/errors.h"
#include "member/common/net/lifetime.h"

namespace quorate::service {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using grpc::health::v1::HealthListRequest;
using grpc::health::v1::HealthListResponse;

// As in etcd, only the whole server has a status, and that does not depend on there being a leader.
absl::StatusOr<HealthCheckResponse> HealthOf(const host::Host& host,
                                             const HealthCheckRequest& request) {
  if (host.is_learner()) return errors::NotForLearner();
  HealthCheckResponse response;
  if (!request.service().empty()) {
    response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  } else if (host.state() == host::Host::State::kServing && !host.stalled() && !host.corrupt()) {
    response.set_status(HealthCheckResponse::SERVING);
  } else {
    response.set_status(HealthCheckResponse::NOT_SERVING);
  }
  return response;
}

// A member's state rarely changes, so this simply polls it.
class HealthWatch final : public rpc::StreamHandler {
 public:
  HealthWatch(Executor& executor, const host::Host& host, HealthCheckRequest request,
              rpc::Stream& stream)
      : executor_(executor), host_(host), request_(std::move(request)), stream_(stream) {
    Report();
  }

 private:
  void Report() {
    const absl::StatusOr<HealthCheckResponse> response = HealthOf(host_, request_);
    if (!response.ok()) return stream_.Finish(response.status());
    if (std::exchange(sent_, response->status()) != response->status()) stream_.Send(*response);
    executor_.After(std::chrono::seconds(1), lifetime_.Guard([this] { Report(); }));
  }

  Executor& executor_;
  const host::Host& host_;
  const HealthCheckRequest request_;
  rpc::Stream& stream_;
  HealthCheckResponse::ServingStatus sent_ = HealthCheckResponse::UNKNOWN;
  net::LifetimeToken lifetime_;
};

}  // namespace

void AddHealthService(rpc::Router& router, Executor& executor, const host::Host& host) {
  router.Unary<HealthCheckRequest, HealthCheckResponse>(
      "/grpc.health.v1.Health/Check",
      [&host](const api::Caller& /*caller*/, const HealthCheckRequest& request,
              Reply<HealthCheckResponse> reply) {
        if (!request.service().empty()) return reply(absl::NotFoundError("unknown service"));
        reply(HealthOf(host, request));
      });
  router.Unary<HealthListRequest, HealthListResponse>(
      "/grpc.health.v1.Health/List",
      [&host](const api::Caller& /*caller*/, const HealthListRequest& /*request*/,
              Reply<HealthListResponse> reply) {
        const absl::StatusOr<HealthCheckResponse> health = HealthOf(host, {});
        if (!health.ok()) return reply(health.status());
        HealthListResponse response;
        (*response.mutable_statuses())[""] = *health;
        reply(std::move(response));
      });
  router.ServerStream<HealthCheckRequest, HealthCheckResponse>(
      "/grpc.health.v1.Health/Watch",
      [&](const api::Caller& /*caller*/, HealthCheckRequest request, rpc::Stream& stream) {
        return std::make_unique<HealthWatch>(executor, host, std::move(request), stream);
      });
}

}  // namespace quorate::service

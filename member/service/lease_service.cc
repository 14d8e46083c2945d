#include "member/service/lease_service.h"

#include <deque>
#include <optional>

#include "member/net/lifetime.h"
#include "member/replica/lease_requests.h"
#include "member/service/etcd_methods.h"

namespace quorate::service {
namespace {

using etcdserverpb::LeaseKeepAliveRequest;
using etcdserverpb::LeaseKeepAliveResponse;

constexpr size_t kMaxUnanswered = 1024;

// Renews many leases at once, so that they share the leader's rounds, but answers in order.
class KeepAliveCall final : public StreamHandler {
 public:
  KeepAliveCall(const replica::Host& host, replica::Replica& replica, api::Caller caller,
                Stream& stream)
      : host_(host), replica_(replica), caller_(std::move(caller)), stream_(stream) {}

  void OnRequest(google::protobuf::Message& request) override {
    Answer& answer = answers_.emplace_back();
    stream_.HoldInput(answers_.size() >= kMaxUnanswered);
    replica::KeepLeaseAlive(replica_, caller_, static_cast<LeaseKeepAliveRequest&>(request),
                            lifetime_.Guard([this, &answer](Answer::value_type response) {
                              answer.emplace(std::move(response));
                              SendAnswers();
                            }));
  }

  void OnHalfClose() override {
    half_closed_ = true;
    SendAnswers();
  }

 private:
  using Answer = std::optional<absl::StatusOr<LeaseKeepAliveResponse>>;

  void SendAnswers() {
    for (; !answers_.empty() && answers_.front(); answers_.pop_front()) {
      absl::StatusOr<LeaseKeepAliveResponse>& response = *answers_.front();
      if (!response.ok()) return stream_.Finish(response.status());
      EtcdMethods::Complete(host_, replica_, /*has_revision=*/true, *response->mutable_header());
      stream_.Send(*response);
    }
    stream_.HoldInput(answers_.size() >= kMaxUnanswered);
    if (half_closed_ && answers_.empty()) stream_.Finish(absl::OkStatus());
  }

  const replica::Host& host_;
  replica::Replica& replica_;
  const api::Caller caller_;
  Stream& stream_;
  std::deque<Answer> answers_;
  bool half_closed_ = false;
  net::Lifetime lifetime_;
};

}  // namespace

void AddLeaseService(Router& router, replica::Host& host) {
  EtcdMethods methods(router, host, "Lease");
  methods.Add("LeaseGrant", "lease/grant", replica::GrantLease);
  for (const std::string folder : {"lease/", "kv/lease/"}) {
    methods.Add("LeaseRevoke", folder + "revoke", replica::RevokeLease);
    methods.Add("LeaseTimeToLive", folder + "timetolive", replica::LeaseTimeToLive);
    methods.Add("LeaseLeases", folder + "leases", replica::ListLeases);
  }
  router.BidiStream<LeaseKeepAliveRequest, LeaseKeepAliveResponse>(
      "/etcdserverpb.Lease/LeaseKeepAlive", "/v3/lease/keepalive",
      [&host](api::Caller caller, Stream& stream) -> Router::Opened {
        QUORATE_ASSIGN_OR_RETURN(replica::Replica* const replica, RunningVoter(host));
        return std::make_unique<KeepAliveCall>(host, *replica, std::move(caller), stream);
      });
}

}  // namespace quorate::service

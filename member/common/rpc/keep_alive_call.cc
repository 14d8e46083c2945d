#include "member/common/rpc/keep_alive_call.h"

#include <deque>
#include <optional>

#include "member/common/net/lifetime.h"

namespace quorate::rpc {
namespace {

using etcdserverpb::LeaseKeepAliveRequest;
using etcdserverpb::LeaseKeepAliveResponse;

constexpr size_t kMaxPendingRenewals = 1024;

class KeepAliveCall final : public StreamHandler {
 public:
  KeepAliveCall(Stream& stream, Renew renew) : stream_(stream), renew_(std::move(renew)) {}

  void OnRequest(google::protobuf::Message& request) override {
    PendingResponse& pending = responses_.emplace_back();
    stream_.HoldInput(responses_.size() >= kMaxPendingRenewals);
    renew_(static_cast<LeaseKeepAliveRequest&>(request),
           lifetime_.Guard([this, &pending](PendingResponse::value_type response) {
             pending.emplace(std::move(response));
             SendResponses();
           }));
  }

  void OnHalfClose() override {
    half_closed_ = true;
    SendResponses();
  }

 private:
  using PendingResponse = std::optional<absl::StatusOr<LeaseKeepAliveResponse>>;

  void SendResponses() {
    for (; !responses_.empty() && responses_.front(); responses_.pop_front()) {
      const absl::StatusOr<LeaseKeepAliveResponse>& response = *responses_.front();
      if (!response.ok()) return stream_.Finish(response.status());
      stream_.Send(*response);
    }
    stream_.HoldInput(responses_.size() >= kMaxPendingRenewals);
    if (half_closed_ && responses_.empty()) stream_.Finish(absl::OkStatus());
  }

  Stream& stream_;
  Renew renew_;
  std::deque<PendingResponse> responses_;
  bool half_closed_ = false;
  net::LifetimeToken lifetime_;
};

}  // namespace

std::unique_ptr<StreamHandler> NewKeepAliveCall(Stream& stream, Renew renew) {
  return std::make_unique<KeepAliveCall>(stream, std::move(renew));
}

}  // namespace quorate::rpc

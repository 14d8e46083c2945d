#include "member/service/tenant_gate.h"

#include <ctime>

#include "member/replica/replica.h"

namespace quorate::service {
namespace {

using requests::FairShares;
using Kind = rpc::Router::Kind;

// It lags by a few milliseconds, which no rate notices, and costs a fifth of the exact clock.
Instant CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Instant(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec));
}

// A compare-and-delete, which may read the key if the compare fails.
bool IsConditionalDelete(const etcdserverpb::TxnRequest& txn) {
  const auto is_small = [](const etcdserverpb::RequestOp& op) {
    return op.has_request_delete_range() ||
           (op.has_request_range() && op.request_range().range_end().empty());
  };
  return !txn.success().empty() &&
         std::ranges::all_of(txn.success(), &etcdserverpb::RequestOp::has_request_delete_range) &&
         txn.failure_size() <= 1 && std::ranges::all_of(txn.failure(), is_small);
}

class TenantCall final : public rpc::CallObserver {
 public:
  TenantCall(std::shared_ptr<FairShares> shares, const FairShares::Request& request)
      : shares_(std::move(shares)), user_(request.user), request_(request) {
    request_.user = user_;
  }

  absl::Status OnRequest(const google::protobuf::Message& request, size_t bytes) override {
    if (request_.rate > 0 && request.GetDescriptor() == etcdserverpb::TxnRequest::descriptor()) {
      request_.deletes = IsConditionalDelete(static_cast<const etcdserverpb::TxnRequest&>(request));
    }
    request_.bytes = bytes;
    QUORATE_ASSIGN_OR_RETURN(account_, shares_->Begin(request_, CoarseNow()));
    return absl::OkStatus();
  }

  void OnEnd(const absl::Status& /*status*/, Instant /*start*/, Instant /*end*/) override {
    if (account_ != nullptr) shares_->End(*account_, request_.bytes);
  }

 private:
  const std::shared_ptr<FairShares> shares_;
  const std::string user_;
  FairShares::Request request_;
  FairShares::Account* account_ = nullptr;
};

bool OnlyDeletes(const rpc::Router::Method& method) {
  return method.grpc_path.ends_with("/DeleteRange") || method.grpc_path.ends_with("/LeaseRevoke") ||
         method.grpc_path.ends_with("/Unlock") || method.grpc_path.ends_with("/Resign");
}

}  // namespace

std::unique_ptr<rpc::CallObserver> TenantGate::Observe(const rpc::Router::Method& method,
                                                       const api::Caller& caller) const {
  if (host_.data() == nullptr || method.kind == Kind::kBidiStream) return nullptr;
  const store::Store& store = host_.data()->store();
  if (!store.auth().enabled()) return nullptr;
  const std::string_view user = store.auth().NameOf(caller);
  if (user.empty() || method.request == &etcdserverpb::AuthenticateRequest::default_instance()) {
    return nullptr;
  }
  const uint64_t rate = store.tenant_quotas().RateOf(user);
  return std::make_unique<TenantCall>(
      shares_, FairShares::Request{.user = user,
                                   .rate = rate,
                                   .deletes = rate > 0 && OnlyDeletes(method),
                                   .waits = method.kind != Kind::kUnary});
}

}  // namespace quorate::service

#include "member/service/contender.h"

#include "member/replica/kv_requests.h"
#include "member/replica/lease_requests.h"
#include "member/replica/own_commands.h"
#include "member/service/recipes.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;

constexpr int64_t kOwnLeaseSeconds = 60;

// Requests in flight share it, so that a key is withdrawn even if its call ends while it is put.
class Contender : public std::enable_shared_from_this<Contender> {
 public:
  Contender(watch::Hub& hub, api::Caller caller, Bid bid, Stream& stream,
            std::function<void(const Victory&)> on_victory)
      : hub_(hub),
        replica_(hub.replica()),
        caller_(std::move(caller)),
        bid_(std::move(bid)),
        stream_(&stream),
        on_victory_(std::move(on_victory)) {}

  void Start() {
    if (bid_.lease != 0) return Join();
    pb::LeaseGrantRequest request;
    request.set_ttl(kOwnLeaseSeconds);
    replica::GrantLease(replica_, caller_, request, Next(&Contender::OnGranted));
  }

  void OnWritable() {
    if (watch_) watch_->OnWritable();
  }

  void OnCallOver() {
    stream_ = nullptr;
    watch_.reset();
    Withdraw();
  }

 private:
  template <typename Response>
  Reply<Response> Next(void (Contender::*step)(const Response&)) {
    return [self = shared_from_this(), step](const absl::StatusOr<Response>& response) {
      if (!response.ok()) return self->Fail(response.status());
      (self.get()->*step)(*response);
    };
  }

  void OnGranted(const pb::LeaseGrantResponse& response) {
    bid_.lease = response.id();
    if (stream_ != nullptr) Join();
  }

  void Join() {
    pb::PutRequest put;
    put.set_key(fmt::format("{}/{:x}", bid_.name, bid_.lease));
    put.set_value(bid_.value.value_or(""));
    put.set_lease(bid_.lease);
    pb::TxnRequest txn = IfCreatedAt(put.key(), 0);
    *txn.add_success()->mutable_request_put() = put;
    pb::TxnRequest& update = *txn.add_failure()->mutable_request_txn();
    if (bid_.value) {
      pb::Compare& same = *update.add_compare();
      same.set_key(put.key());
      same.set_target(pb::Compare::VALUE);
      same.set_value(put.value());
      *update.add_failure()->mutable_request_put() = put;
    }
    for (auto* branch : {txn.mutable_success(), txn.mutable_failure()}) {
      branch->Add()->mutable_request_range()->set_key(put.key());
      *branch->Add()->mutable_request_range() = HeadOfQueue(bid_.name);
    }
    replica::Txn(replica_, caller_, std::move(txn), Next(&Contender::OnJoined));
  }

  void OnJoined(const pb::TxnResponse& response) {
    key_ = response.responses(1).response_range().kvs(0);
    joined_at_ = response.header().revision();
    const bool at_head = response.responses(2).response_range().kvs(0).key() == key_.key();
    // A lock that an earlier call holds is not this one's to give up.
    queued_ = response.succeeded() || !at_head;
    if (stream_ == nullptr) return Withdraw();
    if (at_head) return Win(joined_at_);
    Look();
  }

  // Reads its own key, and the one just ahead.
  void Look() {
    watch_.reset();
    if (stream_ == nullptr) return;
    pb::TxnRequest txn = IfCreatedAt(key_.key(), key_.create_revision());
    pb::RangeRequest& ahead = *txn.add_success()->mutable_request_range();
    ahead = HeadOfQueue(bid_.name);
    ahead.set_sort_order(pb::RangeRequest::DESCEND);
    ahead.set_max_create_revision(key_.create_revision() - 1);
    ahead.set_keys_only(true);
    replica::Txn(replica_, caller_, std::move(txn), Next(&Contender::OnLooked));
  }

  void OnLooked(const pb::TxnResponse& response) {
    if (stream_ == nullptr) return;
    if (!response.succeeded()) return Fail(absl::UnknownError("mutex: session is expired"));
    const pb::RangeResponse& ahead = response.responses(0).response_range();
    if (ahead.kvs().empty()) return Win(response.header().revision());
    watch_.emplace(hub_, caller_, *stream_, [this](const mvccpb::Event* /*event*/) {
      replica_.environment().executor.Defer([self = shared_from_this()] { self->Look(); });
      return false;
    });
    for (const std::string& key : {ahead.kvs(0).key(), key_.key()}) {
      pb::WatchCreateRequest create;
      create.set_key(key);
      create.set_start_revision(response.header().revision() + 1);
      create.add_filters(pb::WatchCreateRequest::NOPUT);
      watch_->Add(std::move(create));
    }
  }

  void Win(int64_t revision) {
    queued_ = false;
    on_victory_({key_, hub_.Header(joined_at_), hub_.Header(revision)});
    stream_->Finish(absl::OkStatus());
  }

  void Fail(const absl::Status& status) {
    if (stream_ != nullptr) stream_->Finish(RecipeError(status));
  }

  // The caller could write the key, but its token may have expired while it waited. If the delete
  // fails all the same, the key goes with its lease.
  void Withdraw() {
    if (!std::exchange(queued_, false)) return;
    pb::TxnRequest txn = IfCreatedAt(key_.key(), key_.create_revision());
    txn.add_success()->mutable_request_delete_range()->set_key(key_.key());
    replica::Txn(replica_, replica::OwnCaller(), std::move(txn), [](const auto& /*response*/) {});
  }

  watch::Hub& hub_;
  replica::Replica& replica_;
  const api::Caller caller_;
  Bid bid_;
  // Null once the call is over.
  Stream* stream_;
  const std::function<void(const Victory&)> on_victory_;
  mvccpb::KeyValue key_;
  int64_t joined_at_ = 0;
  bool queued_ = false;
  std::optional<InnerWatch> watch_;
};

class ContenderCall final : public StreamHandler {
 public:
  explicit ContenderCall(std::shared_ptr<Contender> contender) : contender_(std::move(contender)) {
    contender_->Start();
  }
  ~ContenderCall() override { contender_->OnCallOver(); }

  void OnWritable() override { contender_->OnWritable(); }

 private:
  const std::shared_ptr<Contender> contender_;
};

}  // namespace

std::unique_ptr<StreamHandler> Contend(watch::Hub& hub, api::Caller caller, Bid bid, Stream& stream,
                                       std::function<void(const Victory&)> on_victory) {
  return std::make_unique<ContenderCall>(std::make_shared<Contender>(
      hub, std::move(caller), std::move(bid), stream, std::move(on_victory)));
}

}  // namespace quorate::service

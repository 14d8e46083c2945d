#include "member/service/concurrency/lock_waiter.h"

#include "member/requests/kv.h"
#include "member/requests/leases.h"
#include "member/service/concurrency/key_cleanup.h"
#include "member/service/concurrency/queue.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;

constexpr int64_t kOwnLeaseSeconds = 60;

// Requests in flight share it, so that a key is withdrawn even if its call ends while it is put.
class Contender : public std::enable_shared_from_this<Contender> {
 public:
  Contender(watch::Hub& hub, LastingCaller caller, Bid bid, rpc::Stream& stream,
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
    requests::GrantLease(replica_, caller_.Now(), request, Next(&Contender::OnGranted));
  }

  void OnWritable() {
    if (watch_) watch_->OnWritable();
  }

  void OnCallOver() {
    stream_ = nullptr;
    watch_.reset();
    Leave();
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
    *txn.add_failure()->mutable_request_put() = bid_.value ? put : Touch(put.key());
    for (auto* branch : {txn.mutable_success(), txn.mutable_failure()}) {
      branch->Add()->mutable_request_range()->set_key(put.key());
      *branch->Add()->mutable_request_range() = HeadOfQueue(bid_.name);
    }
    requests::Txn(replica_, caller_.Now(), std::move(txn), Next(&Contender::OnJoined));
  }

  void OnJoined(const pb::TxnResponse& response) {
    key_ = response.responses(1).response_range().kvs(0);
    joined_at_ = response.header().revision();
    queued_ = true;
    if (stream_ == nullptr) return Leave();
    if (response.responses(2).response_range().kvs(0).key() == key_.key()) return Win(joined_at_);
    Look();
  }

  // Reads the key just ahead, and its own.
  void Look() {
    watch_.reset();
    if (stream_ == nullptr) return;
    pb::TxnRequest txn = IfCreatedAt(key_.key(), key_.create_revision());
    pb::RangeRequest& ahead = *txn.add_success()->mutable_request_range();
    ahead = HeadOfQueue(bid_.name);
    ahead.set_sort_order(pb::RangeRequest::DESCEND);
    ahead.set_max_create_revision(key_.create_revision() - 1);
    ahead.set_keys_only(true);
    txn.add_success()->mutable_request_range()->set_key(key_.key());
    requests::Txn(replica_, caller_.Now(), std::move(txn), Next(&Contender::OnLooked));
  }

  void OnLooked(const pb::TxnResponse& response) {
    if (stream_ == nullptr) return;
    if (!response.succeeded()) return Fail(absl::UnknownError("mutex: session is expired"));
    if (const absl::Status allowed = MayStillWrite(); !allowed.ok()) return Fail(allowed);
    key_ = response.responses(1).response_range().kvs(0);
    if (IsUpForRemoval(key_)) return KeepKey();
    const pb::RangeResponse& ahead = response.responses(0).response_range();
    if (ahead.kvs().empty()) return Win(response.header().revision());
    watch_.emplace(hub_, caller_.Now(), *stream_, [this](const mvccpb::Event* /*event*/) {
      replica_.environment().executor.Defer([self = shared_from_this()] { self->Look(); });
      return false;
    });
    for (const std::string& key : {ahead.kvs(0).key(), key_.key()}) {
      pb::WatchCreateRequest create;
      create.set_key(key);
      create.set_start_revision(response.header().revision() + 1);
      if (key != key_.key()) create.add_filters(pb::WatchCreateRequest::NOPUT);
      watch_->Add(std::move(create));
    }
  }

  // Waiting and winning only read, but the lock is not for a caller who could no longer join.
  absl::Status MayStillWrite() const {
    api::Command command;
    *command.mutable_caller() = caller_.Now();
    *command.mutable_put() = Touch(key_.key());
    return replica_.store().Authorize(command);
  }

  void KeepKey() {
    pb::TxnRequest txn = IfModifiedAt(key_.key(), key_.mod_revision());
    *txn.add_success()->mutable_request_put() = Touch(key_.key());
    touching_ = true;
    requests::Txn(replica_, caller_.Now(), std::move(txn),
                  [self = shared_from_this()](const absl::StatusOr<pb::TxnResponse>& response) {
                    self->touching_ = false;
                    if (self->stream_ == nullptr) return self->Leave();
                    response.ok() ? self->Look() : self->Fail(response.status());
                  });
  }

  void Win(int64_t revision) {
    queued_ = false;
    on_victory_({key_, hub_.Header(joined_at_), hub_.Header(revision)});
    stream_->Finish(absl::OkStatus());
  }

  void Fail(const absl::Status& status) {
    if (stream_ != nullptr) stream_->Finish(RecipeError(status));
  }

  void Leave() {
    if (!touching_ && std::exchange(queued_, false)) Withdraw(replica_, bid_.name, key_);
  }

  watch::Hub& hub_;
  replica::Replica& replica_;
  const LastingCaller caller_;
  Bid bid_;
  // Null once the call is over.
  rpc::Stream* stream_;
  const std::function<void(const Victory&)> on_victory_;
  mvccpb::KeyValue key_;
  int64_t joined_at_ = 0;
  bool queued_ = false;
  bool touching_ = false;
  std::optional<InnerWatch> watch_;
};

class ContenderCall final : public rpc::StreamHandler {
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

std::unique_ptr<rpc::StreamHandler> Contend(watch::Hub& hub, LastingCaller caller, Bid bid,
                                            rpc::Stream& stream,
                                            std::function<void(const Victory&)> on_victory) {
  return std::make_unique<ContenderCall>(std::make_shared<Contender>(
      hub, std::move(caller), std::move(bid), stream, std::move(on_victory)));
}

}  // namespace quorate::service

#include "member/service/concurrency/lock_waiter.h"

#include "member/common/base/check.h"
#include "member/common/etcd/key_range.h"
#include "member/requests/kv.h"
#include "member/requests/leases.h"
#include "member/service/concurrency/inner_watch.h"
#include "member/service/concurrency/key_cleanup.h"
#include "member/service/concurrency/queue.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;

constexpr int64_t kOwnLeaseSeconds = 60;

// Shared with the requests in flight, so that the key is cleaned up even if the call ends during
// the put.
class LockWaiter : public std::enable_shared_from_this<LockWaiter> {
 public:
  LockWaiter(watch::Hub& hub, StreamCaller caller, QueueRequest request, rpc::Stream& stream,
             std::function<void(const Acquisition&)> on_acquired)
      : hub_(hub),
        replica_(hub.replica()),
        caller_(std::move(caller)),
        request_(std::move(request)),
        stream_(&stream),
        on_acquired_(std::move(on_acquired)) {}

  void Start() {
    if (request_.lease != 0) return Join();
    pb::LeaseGrantRequest grant;
    grant.set_ttl(kOwnLeaseSeconds);
    requests::GrantLease(replica_, caller_.Current(), grant, Next(&LockWaiter::OnGranted));
  }

  void OnWritable() {
    if (watch_) watch_->OnWritable();
  }

  void OnCallEnded() {
    stream_ = nullptr;
    watch_.reset();
    Leave();
  }

 private:
  template <typename Response>
  Reply<Response> Next(void (LockWaiter::*step)(const Response&)) {
    return [self = shared_from_this(), step](const absl::StatusOr<Response>& response) {
      if (!response.ok()) return self->Fail(response.status());
      (self.get()->*step)(*response);
    };
  }

  void OnGranted(const pb::LeaseGrantResponse& response) {
    request_.lease = response.id();
    if (stream_ != nullptr) Join();
  }

  void Join() {
    pb::PutRequest put;
    put.set_key(fmt::format("{}/{:x}", request_.name, request_.lease));
    put.set_value(request_.value.value_or(""));
    put.set_lease(request_.lease);
    pb::TxnRequest txn = IfCreatedAt(put.key(), 0);
    *txn.add_success()->mutable_request_put() = put;
    *txn.add_failure()->mutable_request_put() = request_.value ? put : Touch(put.key());
    for (auto* branch : {txn.mutable_success(), txn.mutable_failure()}) {
      branch->Add()->mutable_request_range()->set_key(put.key());
      *branch->Add()->mutable_request_range() = HeadOfQueue(request_.name);
    }
    requests::Txn(replica_, caller_.Current(), std::move(txn), Next(&LockWaiter::OnJoined));
  }

  void OnJoined(const pb::TxnResponse& response) {
    key_ = response.responses(1).response_range().kvs(0);
    joined_at_ = response.header().revision();
    queued_ = true;
    const bool first = response.responses(2).response_range().kvs(0).key() == key_.key();
    if (!first) unheld_at_ = UnheldAt(replica_, key_);
    if (stream_ == nullptr) return Leave();
    first ? Acquire(joined_at_) : ReadQueue();
  }

  // Reads the previous key in the queue, and this waiter's own key.
  void ReadQueue() {
    watch_.reset();
    if (stream_ == nullptr) return;
    pb::TxnRequest txn = IfCreatedAt(key_.key(), key_.create_revision());
    pb::RangeRequest& ahead = *txn.add_success()->mutable_request_range();
    ahead = HeadOfQueue(request_.name);
    ahead.set_sort_order(pb::RangeRequest::DESCEND);
    ahead.set_max_create_revision(key_.create_revision() - 1);
    ahead.set_keys_only(true);
    txn.add_success()->mutable_request_range()->set_key(key_.key());
    requests::Txn(replica_, caller_.Current(), std::move(txn), Next(&LockWaiter::OnQueueRead));
  }

  void OnQueueRead(const pb::TxnResponse& response) {
    if (stream_ == nullptr) return;
    if (!response.succeeded()) return Fail(absl::UnknownError("mutex: session is expired"));
    key_ = response.responses(1).response_range().kvs(0);
    const pb::RangeResponse& ahead = response.responses(0).response_range();
    const bool first = ahead.kvs().empty();
    if (!first) unheld_at_ = UnheldAt(replica_, key_);
    if (const absl::Status allowed = MayStillWrite(); !allowed.ok()) return Fail(allowed);
    if (first && key_.version() == 1) return Acquire(response.header().revision());
    if (first || IsMarkedForRemoval(key_)) return WriteKey(first);
    watch_.emplace(hub_, caller_.Current(), *stream_, [this](const mvccpb::Event* /*event*/) {
      replica_.environment().executor.Defer([self = shared_from_this()] { self->ReadQueue(); });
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

  // Waiting and acquiring mostly read. But a caller who has lost write permission must not get the
  // lock.
  absl::Status MayStillWrite() const {
    api::Command command;
    *command.mutable_caller() = caller_.Current();
    *command.mutable_put() = Touch(key_.key());
    return replica_.store().Authorize(command);
  }

  void WriteKey(bool to_acquire) {
    pb::TxnRequest txn = IfModifiedAt(key_.key(), key_.mod_revision());
    *txn.add_success()->mutable_request_put() = Touch(key_.key());
    touching_ = true;
    requests::Txn(replica_, caller_.Current(), std::move(txn),
                  [self = shared_from_this(), to_acquire](const auto& response) {
                    self->OnKeyWritten(response, to_acquire);
                  });
  }

  void OnKeyWritten(const absl::StatusOr<pb::TxnResponse>& response, bool to_acquire) {
    touching_ = false;
    const bool written = response.ok() && response->succeeded();
    if (written && unheld_at_ == key_.mod_revision()) unheld_at_ = response->header().revision();
    if (stream_ == nullptr) return Leave();
    if (!response.ok()) return Fail(response.status());
    if (written && to_acquire) return Acquire(response->header().revision());
    ReadQueue();
  }

  // Confirms the result of the Txn against this member's index. The index may be newer than the
  // Txn, but a key that is older than this waiter's cannot appear later.
  void CheckFirstInQueue() const {
    const pb::RangeRequest queue = HeadOfQueue(request_.name);
    replica_.store().history().index().Visit(
        etcd::KeyRange::Of(queue), [&](const store::KeyEntry& entry) {
          QUORATE_CHECK(!entry.live() || entry.create_revision >= key_.create_revision(),
                        "a lock is granted while an older key exists: created={} older={}",
                        key_.create_revision(), entry.create_revision);
          return true;
        });
  }

  void Acquire(int64_t revision) {
    QUORATE_CHECK(queued_, "a lock is granted to a call that is not in the queue: revision={}",
                  revision);
    CheckFirstInQueue();
    queued_ = false;
    on_acquired_({key_, hub_.Header(joined_at_), hub_.Header(revision)});
    stream_->Finish(absl::OkStatus());
  }

  void Fail(const absl::Status& status) {
    if (stream_ != nullptr) stream_->Finish(ConcurrencyError(status));
  }

  void Leave() {
    if (touching_ || !std::exchange(queued_, false)) return;
    CleanUpKey(replica_, request_.name, key_, unheld_at_);
  }

  watch::Hub& hub_;
  replica::Replica& replica_;
  const StreamCaller caller_;
  QueueRequest request_;
  // Null once the call is over.
  rpc::Stream* stream_;
  const std::function<void(const Acquisition&)> on_acquired_;
  mvccpb::KeyValue key_;
  int64_t joined_at_ = 0;
  // As CleanUpKey takes it.
  int64_t unheld_at_ = 0;
  bool queued_ = false;
  bool touching_ = false;
  std::optional<InnerWatch> watch_;
};

class LockWaiterCall final : public rpc::StreamHandler {
 public:
  explicit LockWaiterCall(std::shared_ptr<LockWaiter> waiter) : waiter_(std::move(waiter)) {
    waiter_->Start();
  }
  ~LockWaiterCall() override { waiter_->OnCallEnded(); }

  void OnWritable() override { waiter_->OnWritable(); }

 private:
  const std::shared_ptr<LockWaiter> waiter_;
};

}  // namespace

std::unique_ptr<rpc::StreamHandler> StartLockWaiter(
    watch::Hub& hub, StreamCaller caller, QueueRequest request, rpc::Stream& stream,
    std::function<void(const Acquisition&)> on_acquired) {
  return std::make_unique<LockWaiterCall>(std::make_shared<LockWaiter>(
      hub, std::move(caller), std::move(request), stream, std::move(on_acquired)));
}

}  // namespace quorate::service

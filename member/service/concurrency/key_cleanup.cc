#include "member/service/concurrency/key_cleanup.h"

#include <memory>

#include "member/replica/own_commands.h"
#include "member/replica/replica.h"
#include "member/requests/kv.h"
#include "member/service/concurrency/queue.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;

// Gives a waiting call time to write the key, even if a leader must be elected first.
constexpr int kElectionTimeoutsBeforeDelete = 3;

// Before this data format, an older member may let a call share a key without writing it.
constexpr uint32_t kFormatWhereWaitersWrite = 2;

class KeyCleanup : public std::enable_shared_from_this<KeyCleanup> {
 public:
  KeyCleanup(replica::Replica& replica, const std::string& name, const mvccpb::KeyValue& key,
             int64_t unheld_at)
      : replica_(replica),
        head_(HeadOfQueue(name)),
        key_(key.key()),
        created_at_(key.create_revision()),
        unheld_at_(unheld_at) {}

  void Start() {
    pb::TxnRequest txn = DeleteIfModifiedAt(created_at_);
    txn.add_failure()->mutable_request_range()->set_key(key_);
    *txn.add_failure()->mutable_request_range() = head_;
    Run(std::move(txn), &KeyCleanup::OnFirstDelete);
  }

 private:
  using Step = void (KeyCleanup::*)(const pb::TxnResponse&);

  void OnFirstDelete(const pb::TxnResponse& response) {
    if (response.succeeded()) return;
    const auto& own = response.responses(0).response_range().kvs();
    if (own.empty() || own[0].create_revision() != created_at_) return;
    if (response.responses(1).response_range().kvs(0).create_revision() == created_at_) {
      if (own[0].mod_revision() == unheld_at_) DeleteLater(unheld_at_);
      return;
    }
    unheld_at_ = UnheldAt(replica_, own[0]);
    if (IsMarkedForRemoval(own[0])) return DeleteLater(own[0].mod_revision());
    pb::TxnRequest txn = IfModifiedAt(key_, own[0].mod_revision());
    *UnlessAtHead(*txn.add_success()).mutable_request_put() = Touch(key_);
    Run(std::move(txn), &KeyCleanup::OnMarked);
  }

  // If another call wrote the key first, that call is now responsible for the clean-up.
  void OnMarked(const pb::TxnResponse& response) {
    if (!response.succeeded()) return;
    const bool reached_head = response.responses(0).response_txn().succeeded();
    if (!reached_head) unheld_at_ = response.header().revision();
    if (unheld_at_ != 0) DeleteLater(unheld_at_);
  }

  void DeleteLater(int64_t modified_at) {
    replica_.environment().executor.After(Delay(), [self = shared_from_this(), modified_at] {
      self->Run(self->DeleteIfModifiedAt(modified_at), nullptr);
    });
  }

  void StartAgainLater() {
    replica_.environment().executor.After(Delay(), [self = shared_from_this()] {
      const store::KeyEntry entry = self->replica_.store().history().index().Find(self->key_);
      if (entry.live() && entry.create_revision == self->created_at_) self->Start();
    });
  }

  Duration Delay() const {
    return kElectionTimeoutsBeforeDelete * replica_.options().election_timeout;
  }

  pb::TxnRequest DeleteIfModifiedAt(int64_t revision) const {
    pb::TxnRequest txn = IfModifiedAt(key_, revision);
    pb::RequestOp* op = txn.add_success();
    if (replica_.store().format() < kFormatWhereWaitersWrite) op = &UnlessAtHead(*op);
    op->mutable_request_delete_range()->set_key(key_);
    return txn;
  }

  // Makes `op` a Txn that succeeds if no key in the queue is older. Returns its failure operation.
  pb::RequestOp& UnlessAtHead(pb::RequestOp& op) const {
    pb::TxnRequest& txn = *op.mutable_request_txn();
    txn = IfCreatedAt(head_.key(), created_at_ - 1);
    txn.mutable_compare(0)->set_range_end(head_.range_end());
    txn.mutable_compare(0)->set_result(pb::Compare::GREATER);
    return *txn.add_failure();
  }

  // Runs as the member itself. The call's caller could write the key, but its token may have
  // expired since.
  void Run(pb::TxnRequest txn, Step then) {
    requests::Txn(
        replica_, replica::OwnCaller(), std::move(txn),
        [self = shared_from_this(), then](const absl::StatusOr<pb::TxnResponse>& response) {
          if (!response.ok()) return self->StartAgainLater();
          if (then != nullptr) (self.get()->*then)(*response);
        });
  }

  replica::Replica& replica_;
  const pb::RangeRequest head_;
  const std::string key_;
  const int64_t created_at_;
  int64_t unheld_at_;
};

}  // namespace

void CleanUpKey(replica::Replica& replica, const std::string& name, const mvccpb::KeyValue& key,
                int64_t unheld_at) {
  std::make_shared<KeyCleanup>(replica, name, key, unheld_at)->Start();
}

int64_t UnheldAt(const replica::Replica& replica, const mvccpb::KeyValue& key) {
  return replica.store().format() < kFormatWhereWaitersWrite ? 0 : key.mod_revision();
}

pb::PutRequest Touch(const std::string& key) {
  pb::PutRequest put;
  put.set_key(key);
  put.set_ignore_value(true);
  put.set_ignore_lease(true);
  return put;
}

}  // namespace quorate::service

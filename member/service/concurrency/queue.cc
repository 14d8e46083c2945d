#include "member/service/concurrency/queue.h"

namespace quorate::service {

namespace pb = etcdserverpb;

pb::RangeRequest HeadOfQueue(const std::string& name) {
  pb::RangeRequest request;
  request.set_key(name + '/');
  request.set_range_end(name + static_cast<char>('/' + 1));
  request.set_sort_target(pb::RangeRequest::CREATE);
  request.set_sort_order(pb::RangeRequest::ASCEND);
  request.set_limit(1);
  return request;
}

pb::TxnRequest IfCreatedAt(const std::string& key, int64_t revision) {
  pb::TxnRequest txn;
  pb::Compare& compare = *txn.add_compare();
  compare.set_key(key);
  compare.set_target(pb::Compare::CREATE);
  compare.set_create_revision(revision);
  return txn;
}

pb::TxnRequest IfModifiedAt(const std::string& key, int64_t revision) {
  pb::TxnRequest txn;
  pb::Compare& compare = *txn.add_compare();
  compare.set_key(key);
  compare.set_target(pb::Compare::MOD);
  compare.set_mod_revision(revision);
  return txn;
}

absl::Status ConcurrencyError(const absl::Status& status) {
  const bool by_quota = Message(status).starts_with("etcdserver: quota exceeded");
  return absl::IsUnavailable(status) || by_quota ? status : absl::UnknownError(status.message());
}

}  // namespace quorate::service

#include "tests/member/store/workload.h"

#include <set>

#include "member/store/validate.h"

namespace quorate::store {

Workload::Workload(machines::SeededRandom& rng, const Model& model) : rng_(rng), model_(model) {
  constexpr size_t kCounts[] = {4, 40, 400, 2500};
  // Keys begin one another, share long prefixes, and hold the bytes at which a sign would matter.
  constexpr std::string_view kBytes("\0\1/ab\x7f\x80\xff", 8);
  constexpr const char* kPrefixes[] = {"", "k", "/registry/pods/kube-system/"};
  std::set<std::string> keys;
  for (const size_t count = rng_.Pick(kCounts); keys.size() < count;) {
    std::string key = rng_.Pick(kPrefixes);
    for (int i = rng_.Below(5); i >= 0; --i) key += rng_.Pick(kBytes);
    keys.insert(key);
  }
  keys_.assign(keys.begin(), keys.end());
}

int64_t Workload::Revision() {
  const int64_t first = std::max<int64_t>(model_.compacted(), 1);
  if (rng_.Chance(0.1)) return first - 3 + rng_.Below(5);
  if (rng_.Chance(0.2)) return model_.revision() + 1 - rng_.Below(5);
  return first + rng_.Below(model_.revision() - first + 1);
}

std::string Workload::Value() {
  if (rng_.Chance(0.5)) return std::string(rng_.Below(3), rng_.Chance(0.5) ? 'v' : '\xff');
  return std::to_string(rng_.Next()) +
         std::string(rng_.Below(rng_.Chance(0.01) ? 70'000 : 200), 'x');
}

int64_t Workload::Lease() {
  constexpr int64_t kLeases[] = {1, 2, 10, -1, INT64_MAX};
  return rng_.Pick(kLeases);
}

// One key, a few, or with the chance `wide` any number.
void Workload::Span(auto& request, double wide) {
  const size_t first = rng_.Below(keys_.size());
  request.set_key(keys_[first]);
  if (rng_.Chance(wide)) {
    request.set_range_end(rng_.Chance(0.3) ? std::string(1, '\0') : rng_.Pick(keys_));
  } else if (rng_.Chance(0.5)) {
    request.set_range_end(keys_[std::min(first + rng_.Below(12), keys_.size() - 1)]);
  }
}

etcdserverpb::RangeRequest Workload::Range() {
  etcdserverpb::RangeRequest request;
  Span(request, 0.4);
  if (rng_.Chance(0.6)) request.set_revision(Revision());
  if (rng_.Chance(0.7)) request.set_limit(rng_.Below(rng_.Chance(0.8) ? 6 : 100) - 1);
  request.set_keys_only(rng_.Chance(0.2));
  request.set_count_only(rng_.Chance(0.15));
  if (rng_.Chance(0.3)) {
    request.set_sort_order(etcdserverpb::RangeRequest::SortOrder(rng_.Below(3)));
    request.set_sort_target(etcdserverpb::RangeRequest::SortTarget(rng_.Below(5)));
  }
  if (rng_.Chance(0.07)) request.set_min_mod_revision(Revision());
  if (rng_.Chance(0.07)) request.set_max_mod_revision(Revision());
  if (rng_.Chance(0.07)) request.set_min_create_revision(Revision());
  if (rng_.Chance(0.07)) request.set_max_create_revision(Revision());
  return request;
}

etcdserverpb::PutRequest Workload::Put() {
  etcdserverpb::PutRequest request;
  request.set_key(rng_.Pick(keys_));
  request.set_prev_kv(rng_.Chance(0.5));
  request.set_ignore_value(rng_.Chance(0.05));
  request.set_ignore_lease(rng_.Chance(0.05));
  if (!request.ignore_value()) request.set_value(Value());
  if (!request.ignore_lease() && rng_.Chance(0.2)) request.set_lease(Lease());
  return request;
}

etcdserverpb::DeleteRangeRequest Workload::Delete() {
  etcdserverpb::DeleteRangeRequest request;
  Span(request, 0.06);
  request.set_prev_kv(rng_.Chance(0.5));
  return request;
}

etcdserverpb::Compare Workload::Compare() {
  using Message = etcdserverpb::Compare;
  Message compare;
  Span(compare, 0.05);
  compare.set_result(Message::CompareResult(rng_.Below(4)));
  compare.set_target(Message::CompareTarget(rng_.Below(5)));
  etcdserverpb::RangeRequest read;
  read.set_key(rng_.Chance(0.7) ? compare.key() : rng_.Pick(keys_));
  const etcdserverpb::RangeResponse found = model_.Read(read).value();
  if (found.kvs().empty()) return compare;
  const mvccpb::KeyValue& like = found.kvs(0);
  if (compare.target() == Message::VERSION) compare.set_version(like.version());
  if (compare.target() == Message::CREATE) compare.set_create_revision(like.create_revision());
  if (compare.target() == Message::MOD) compare.set_mod_revision(like.mod_revision());
  if (compare.target() == Message::VALUE) compare.set_value(like.value());
  if (compare.target() == Message::LEASE) compare.set_lease(like.lease());
  return compare;
}

etcdserverpb::TxnRequest Workload::Txn(int depth) {
  etcdserverpb::TxnRequest txn;
  for (int i = rng_.Below(3); i > 0; --i) *txn.add_compare() = Compare();
  for (int i = rng_.Below(7); i > 0; --i) {
    etcdserverpb::RequestOp& op = rng_.Chance(0.5) ? *txn.add_success() : *txn.add_failure();
    if (depth > 0 && rng_.Chance(0.2)) {
      *op.mutable_request_txn() = Txn(depth - 1);
    } else if (rng_.Chance(0.5)) {
      *op.mutable_request_put() = Put();
    } else if (rng_.Chance(0.5)) {
      *op.mutable_request_range() = Range();
    } else {
      *op.mutable_request_delete_range() = Delete();
    }
  }
  return txn;
}

etcdserverpb::TxnRequest Workload::ReadOnlyTxn() {
  etcdserverpb::TxnRequest txn;
  for (int i = rng_.Below(3); i > 0; --i) *txn.add_compare() = Compare();
  for (int i = rng_.Below(4); i > 0; --i) {
    *(rng_.Chance(0.5) ? txn.add_success() : txn.add_failure())->mutable_request_range() = Range();
  }
  return txn;
}

// Puts a run of keys. Now and then it deletes them first, which an open end allows.
etcdserverpb::TxnRequest Workload::Load() {
  etcdserverpb::TxnRequest txn;
  const size_t first = rng_.Below(keys_.size());
  if (rng_.Chance(0.1)) {
    auto& erase = *txn.add_success()->mutable_request_delete_range();
    erase.set_key(keys_[first]);
    erase.set_range_end(std::string(1, '\0'));
  }
  for (size_t i = first; i < std::min(first + 120, keys_.size()); ++i) {
    etcdserverpb::PutRequest& put = *txn.add_success()->mutable_request_put();
    put.set_key(keys_[i]);
    put.set_value(Value());
  }
  return txn;
}

api::Command Workload::Command(uint64_t index) {
  api::Command command;
  command.mutable_caller()->set_trusted(true);
  if (const int kind = rng_.Below(100); kind < 40) {
    *command.mutable_put() = Put();
  } else if (kind < 48) {
    *command.mutable_delete_range() = Delete();
  } else if (kind < 80) {
    do *command.mutable_txn() = Txn(3);
    while (!Validate(command.txn(), 128).ok());
  } else if (kind < 85) {
    *command.mutable_txn() = Load();
  } else if (kind < 89) {
    command.mutable_compact()->set_revision(Revision());
  } else if (kind < 97) {
    command.mutable_lease_grant()->set_id(Lease());
    command.mutable_lease_grant()->set_ttl(60);
  } else if (kind < 98) {
    command.mutable_lease_revoke()->set_id(Lease());
  } else {
    api::LeaseDecisions& decisions = *command.mutable_lease_decisions();
    decisions.set_term(rng_.Chance(0.9) ? 1 : 2);
    decisions.set_as_of(index - rng_.Below(std::min<uint64_t>(index, 30)));
    for (int i = rng_.Below(4); i > 0; --i) decisions.add_expired(Lease());
  }
  return command;
}

}  // namespace quorate::store

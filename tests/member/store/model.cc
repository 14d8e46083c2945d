#include "tests/member/store/model.h"

#include <algorithm>
#include <tuple>

#include "member/common/base/errors.h"

namespace quorate::store {
namespace {

using etcdserverpb::Compare;
using etcdserverpb::RangeRequest;
using etcdserverpb::RequestOp;
using mvccpb::KeyValue;

const std::string kZeroByte(1, '\0');

bool Relates(Compare::CompareResult relation, const auto& stored, const auto& given) {
  if (relation == Compare::EQUAL) return stored == given;
  if (relation == Compare::GREATER) return stored > given;
  if (relation == Compare::LESS) return stored < given;
  return stored != given;
}

bool Matches(const Compare& compare, const KeyValue& record) {
  switch (const Compare::CompareResult relation = compare.result(); compare.target()) {
    case Compare::VERSION:
      return Relates(relation, record.version(), compare.version());
    case Compare::CREATE:
      return Relates(relation, record.create_revision(), compare.create_revision());
    case Compare::MOD:
      return Relates(relation, record.mod_revision(), compare.mod_revision());
    case Compare::LEASE:
      return Relates(relation, record.lease(), compare.lease());
    default:
      return record.version() > 0 && Relates(relation, record.value(), compare.value());
  }
}

bool FilteredOut(const RangeRequest& request, const KeyValue& record) {
  const auto outside = [](int64_t revision, int64_t least, int64_t most) {
    return revision < least || (most != 0 && revision > most);
  };
  return outside(record.mod_revision(), request.min_mod_revision(), request.max_mod_revision()) ||
         outside(record.create_revision(), request.min_create_revision(),
                 request.max_create_revision());
}

std::tuple<int64_t, std::string_view> Rank(RangeRequest::SortTarget target,
                                           const KeyValue& record) {
  if (target == RangeRequest::VERSION) return {record.version(), ""};
  if (target == RangeRequest::CREATE) return {record.create_revision(), ""};
  if (target == RangeRequest::MOD) return {record.mod_revision(), ""};
  return {0, target == RangeRequest::VALUE ? record.value() : record.key()};
}

KeyValue Tombstone(const std::string& key) {
  KeyValue record;
  record.set_key(key);
  return record;
}

}  // namespace

Model::Records Model::At(int64_t revision, const std::string& key,
                         const std::string& range_end) const {
  const std::string end = range_end.empty() ? key + kZeroByte : range_end;
  Records found;
  for (auto it = past_.lower_bound(key); it != past_.end(); ++it) {
    if (end != kZeroByte && it->first >= end) break;
    const KeyValue* last = nullptr;
    for (const KeyValue& record : it->second) {
      if (record.mod_revision() <= revision) last = &record;
    }
    if (last != nullptr && last->version() > 0) found.push_back(last);
  }
  return found;
}

Model::Records Model::Everything(int64_t revision) const {
  return At(revision, kZeroByte, kZeroByte);
}

std::vector<std::string> Model::KeysOf(int64_t lease) const {
  std::vector<std::string> keys;
  for (const KeyValue* record : Everything(revision_)) {
    if (record->lease() == lease) keys.push_back(record->key());
  }
  return keys;
}

size_t Model::CountReachable() const {
  const auto watchable = [&](const KeyValue& kv) { return kv.mod_revision() >= compacted_; };
  return std::ranges::count_if(events_, watchable, &mvccpb::Event::kv) +
         std::ranges::count_if(Everything(compacted_), [&](auto* kv) { return !watchable(*kv); });
}

bool Model::Holds(const Compare& compare) const {
  const Records records = At(before_, compare.key(), compare.range_end());
  if (records.empty()) return Matches(compare, KeyValue());
  return std::ranges::all_of(records, [&](auto* record) { return Matches(compare, *record); });
}

bool Model::Succeeds(const etcdserverpb::TxnRequest& request) const {
  return std::ranges::all_of(request.compare(), [&](auto& compare) { return Holds(compare); });
}

absl::Status Model::Check(const RangeRequest& request) const {
  if (request.revision() > revision_) return errors::FutureRevision();
  if (request.revision() != 0 && request.revision() < compacted_) return errors::Compacted();
  return absl::OkStatus();
}

absl::Status Model::Check(const etcdserverpb::PutRequest& request) const {
  if (request.lease() != 0 && !leases_.contains(request.lease())) return errors::LeaseNotFound();
  const bool keeps = request.ignore_value() || request.ignore_lease();
  return keeps && At(revision_, request.key()).empty() ? errors::KeyNotFound() : absl::OkStatus();
}

absl::Status Model::Check(const etcdserverpb::TxnRequest& request) const {
  for (const RequestOp& op : Succeeds(request) ? request.success() : request.failure()) {
    if (op.has_request_range()) QUORATE_RETURN_IF_ERROR(Check(op.request_range()));
    if (op.has_request_put()) QUORATE_RETURN_IF_ERROR(Check(op.request_put()));
    if (op.has_request_txn()) QUORATE_RETURN_IF_ERROR(Check(op.request_txn()));
  }
  return absl::OkStatus();
}

etcdserverpb::RangeResponse Model::Run(const RangeRequest& request) const {
  const int64_t revision = request.revision() > 0 ? request.revision() : revision_;
  Records records = At(revision, request.key(), request.range_end());
  etcdserverpb::RangeResponse response;
  response.mutable_header()->set_revision(revision_);
  response.set_count(std::ssize(records));
  if (request.count_only()) return response;

  std::erase_if(records, [&](const KeyValue* record) { return FilteredOut(request, *record); });
  std::ranges::stable_sort(records, [&](const KeyValue* a, const KeyValue* b) {
    if (request.sort_order() == RangeRequest::DESCEND) std::swap(a, b);
    return Rank(request.sort_target(), *a) < Rank(request.sort_target(), *b);
  });
  response.set_more(request.limit() > 0 && std::ssize(records) > request.limit());
  if (response.more()) records.resize(request.limit());
  for (const KeyValue* record : records) {
    KeyValue& shown = *response.add_kvs() = *record;
    if (request.keys_only()) shown.clear_value();
  }
  return response;
}

etcdserverpb::PutResponse Model::Run(const etcdserverpb::PutRequest& request) {
  etcdserverpb::PutResponse response;
  KeyValue record = Tombstone(request.key());
  record.set_create_revision(before_ + 1);
  for (const KeyValue* old : At(revision_, request.key())) {
    record = *old;
    if (request.prev_kv()) *response.mutable_prev_kv() = *old;
  }
  record.set_version(record.version() + 1);
  if (!request.ignore_value()) record.set_value(request.value());
  if (!request.ignore_lease()) record.set_lease(request.lease());
  Record(std::move(record));
  response.mutable_header()->set_revision(revision_);
  return response;
}

etcdserverpb::DeleteRangeResponse Model::Run(const etcdserverpb::DeleteRangeRequest& request) {
  etcdserverpb::DeleteRangeResponse response;
  for (const KeyValue* old : At(revision_, request.key(), request.range_end())) {
    response.set_deleted(response.deleted() + 1);
    if (request.prev_kv()) *response.add_prev_kvs() = *old;
    Record(Tombstone(old->key()));
  }
  response.mutable_header()->set_revision(revision_);
  return response;
}

etcdserverpb::TxnResponse Model::Run(const etcdserverpb::TxnRequest& request) {
  etcdserverpb::TxnResponse response;
  response.mutable_header();
  response.set_succeeded(Succeeds(request));
  for (const RequestOp& op : response.succeeded() ? request.success() : request.failure()) {
    etcdserverpb::ResponseOp& op_response = *response.add_responses();
    if (op.has_request_range()) *op_response.mutable_response_range() = Run(op.request_range());
    if (op.has_request_put()) *op_response.mutable_response_put() = Run(op.request_put());
    if (op.has_request_txn()) *op_response.mutable_response_txn() = Run(op.request_txn());
    if (op.has_request_delete_range()) {
      *op_response.mutable_response_delete_range() = Run(op.request_delete_range());
    }
  }
  return response;
}

void Model::Record(KeyValue record) {
  revision_ = before_ + 1;
  record.set_mod_revision(revision_);
  mvccpb::Event& event = events_.emplace_back();
  event.set_type(record.version() > 0 ? mvccpb::Event::PUT : mvccpb::Event::DELETE);
  *event.mutable_kv() = record;
  // A key that a Txn deletes and then puts is created again, and so replaces nothing.
  if (!At(revision_, record.key()).empty()) {
    for (const KeyValue* old : At(before_, record.key())) *event.mutable_prev_kv() = *old;
  }
  past_[event.kv().key()].push_back(std::move(record));
}

void Model::Revoke(int64_t lease) {
  before_ = revision_;
  leases_.erase(lease);
  for (const std::string& key : KeysOf(lease)) Record(Tombstone(key));
}

absl::Status Model::Execute(const api::Command& command, uint64_t index, api::Result& result) {
  if (command.has_put()) {
    QUORATE_RETURN_IF_ERROR(Check(command.put()));
    *result.mutable_put() = Run(command.put());
  } else if (command.has_delete_range()) {
    *result.mutable_delete_range() = Run(command.delete_range());
  } else if (command.has_txn()) {
    QUORATE_RETURN_IF_ERROR(Check(command.txn()));
    *result.mutable_txn() = Run(command.txn());
    result.mutable_txn()->mutable_header()->set_revision(revision_);
  } else if (command.has_compact()) {
    if (command.compact().revision() <= compacted_) return errors::Compacted();
    if (command.compact().revision() > revision_) return errors::FutureRevision();
    compacted_ = command.compact().revision();
  } else if (command.has_lease_grant()) {
    if (!leases_.emplace(command.lease_grant().id(), index).second) return errors::LeaseExists();
  } else if (command.has_lease_revoke()) {
    if (!leases_.contains(command.lease_revoke().id())) return errors::LeaseNotFound();
    Revoke(command.lease_revoke().id());
  } else {
    const api::LeaseDecisions& decisions = command.lease_decisions();
    if (decisions.term() != 1) return errors::NotLeader();
    for (const int64_t id : decisions.expired()) {
      if (leases_.contains(id) && leases_[id] <= decisions.as_of()) Revoke(id);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<api::Result> Model::Apply(const api::Command& command, uint64_t index) {
  before_ = revision_;
  api::Result result;
  QUORATE_RETURN_IF_ERROR(Execute(command, index, result));
  result.set_index(index);
  result.set_revision(revision_);
  return result;
}

absl::StatusOr<etcdserverpb::RangeResponse> Model::Read(const RangeRequest& request) const {
  if (request.revision() > 0) QUORATE_RETURN_IF_ERROR(Check(request));
  return Run(request);
}

absl::StatusOr<etcdserverpb::TxnResponse> Model::Read(const etcdserverpb::TxnRequest& request) {
  api::Command command;
  *command.mutable_txn() = request;
  QUORATE_ASSIGN_OR_RETURN(const api::Result result, Apply(command, 0));
  return result.txn();
}

}  // namespace quorate::store

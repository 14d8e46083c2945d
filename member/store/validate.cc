#include "member/store/validate.h"

#include <algorithm>
#include <set>
#include <utility>

#include "member/common/base/errors.h"
#include "member/common/etcd/key_range.h"
#include "member/store/leases.h"
#include "member/store/lookup.h"

namespace quorate::store {
namespace {

using etcdserverpb::RangeRequest;
using etcdserverpb::RequestOp;
using etcdserverpb::TxnRequest;
using Branch = google::protobuf::RepeatedPtrField<RequestOp>;

// etcd's limit applies to each level of nesting, so a request could otherwise grow exponentially.
constexpr int64_t kMaxFullBranches = 64;

// `left` is how many more operations the whole request may have.
absl::Status ValidateShape(const TxnRequest& request, int max_ops, int64_t& left);

absl::Status ValidateOp(const RequestOp& op, int max_ops, int64_t& left) {
  if (op.has_request_range()) return Validate(op.request_range());
  if (op.has_request_put()) return Validate(op.request_put());
  if (op.has_request_delete_range()) return Validate(op.request_delete_range());
  if (op.has_request_txn()) return ValidateShape(op.request_txn(), max_ops, left);
  return errors::KeyNotFound();
}

absl::Status ValidateShape(const TxnRequest& request, int max_ops, int64_t& left) {
  const int ops =
      std::max({request.compare_size(), request.success_size(), request.failure_size()});
  left -= request.compare_size() + request.success_size() + request.failure_size();
  if (ops > max_ops || left < 0) return errors::TooManyOps();
  for (const etcdserverpb::Compare& compare : request.compare()) {
    if (compare.key().empty()) return errors::EmptyKey();
  }
  for (const Branch* branch : {&request.success(), &request.failure()}) {
    for (const RequestOp& op : *branch) {
      QUORATE_RETURN_IF_ERROR(ValidateOp(op, max_ops - ops, left));
    }
  }
  return absl::OkStatus();
}

// Moves the smaller set into the larger, so that no depth of nesting moves a key more than log n
// times. Returns false if they had a key in common.
bool MergeDisjoint(std::set<std::string_view>& keys, std::set<std::string_view> others) {
  if (others.size() > keys.size()) keys.swap(others);
  keys.merge(others);
  return others.empty();
}

// What a branch may write, whichever way its nested Txns go.
struct Writes {
  std::set<std::string_view> puts;
  KeySet deletes;

  // These return false if a key is already put or deleted.
  bool AddPut(std::string_view key) {
    return !deletes.Covers(KeyRange(key)) && puts.insert(key).second;
  }
  bool AddPuts(std::set<std::string_view> keys) {
    return !deletes.CoversAny(keys) && MergeDisjoint(puts, std::move(keys));
  }
};

// Returns false on a conflict. Requests that etcd accepts must pass here too. etcd overlooks a
// delete with an open end, and a delete in a later nested Txn than the put.
bool CollectWrites(const Branch& branch, Writes& writes) {
  for (const RequestOp& op : branch) {
    if (!op.has_request_delete_range()) continue;
    const KeyRange range = KeyRange::Of(op.request_delete_range());
    if (!range.open()) writes.deletes.Add(range);
  }
  for (const RequestOp& op : branch) {
    if (!op.has_request_txn()) continue;
    Writes success;
    Writes failure;
    if (!CollectWrites(op.request_txn().success(), success)) return false;
    if (!CollectWrites(op.request_txn().failure(), failure)) return false;
    // Only one of the two runs, so they may put the same key.
    MergeDisjoint(success.puts, std::move(failure.puts));
    if (!writes.AddPuts(std::move(success.puts))) return false;
    writes.deletes.Add(std::move(success.deletes));
    writes.deletes.Add(std::move(failure.deletes));
  }
  return std::ranges::all_of(branch, [&](const RequestOp& op) {
    return !op.has_request_put() || writes.AddPut(op.request_put().key());
  });
}

bool AllOps(const TxnRequest& request, const auto& holds) {
  return std::ranges::all_of(request.success(), holds) &&
         std::ranges::all_of(request.failure(), holds);
}

uint64_t Cost(const etcdserverpb::PutRequest& put) {
  return 256 + put.key().size() + put.value().size();
}

uint64_t Cost(const TxnRequest& txn) {
  uint64_t highest = 0;
  for (const Branch* branch : {&txn.success(), &txn.failure()}) {
    uint64_t cost = 0;
    for (const RequestOp& op : *branch) {
      if (op.has_request_put()) cost += Cost(op.request_put());
      if (op.has_request_txn()) cost += Cost(op.request_txn());
    }
    highest = std::max(highest, cost);
  }
  return highest;
}

}  // namespace

uint64_t Cost(const api::Command& command) {
  if (command.has_put()) return Cost(command.put());
  if (command.has_txn()) return Cost(command.txn());
  return command.has_lease_grant() ? Leases::kBytesEach : 0;
}

absl::Status Validate(const RangeRequest& request) {
  if (request.key().empty()) return errors::EmptyKey();
  if (!RangeRequest::SortOrder_IsValid(request.sort_order()) ||
      !RangeRequest::SortTarget_IsValid(request.sort_target())) {
    return errors::InvalidSortOption();
  }
  return absl::OkStatus();
}

absl::Status ValidateForStream(const RangeRequest& request) {
  QUORATE_RETURN_IF_ERROR(Validate(request));
  const bool ignores_order = request.count_only() && request.sort_order() == RangeRequest::NONE;
  if (!InKeyOrder(request) && !ignores_order) {
    return absl::UnimplementedError("RangeStream does not support custom sort orders");
  }
  if (HasFilters(request)) {
    return absl::UnimplementedError("RangeStream does not support revision filters");
  }
  return absl::OkStatus();
}

absl::Status Validate(const etcdserverpb::PutRequest& request) {
  if (request.key().empty()) return errors::EmptyKey();
  if (request.ignore_value() && !request.value().empty()) return errors::ValueProvided();
  if (request.ignore_lease() && request.lease() != 0) return errors::LeaseProvided();
  return absl::OkStatus();
}

absl::Status Validate(const etcdserverpb::DeleteRangeRequest& request) {
  return request.key().empty() ? errors::EmptyKey() : absl::OkStatus();
}

absl::Status Validate(const TxnRequest& request, int max_ops) {
  int64_t left = kMaxFullBranches * max_ops;
  QUORATE_RETURN_IF_ERROR(ValidateShape(request, max_ops, left));
  for (const Branch* branch : {&request.success(), &request.failure()}) {
    Writes writes;
    if (!CollectWrites(*branch, writes)) return errors::DuplicateKey();
  }
  return absl::OkStatus();
}

bool IsReadOnly(const TxnRequest& request) {
  return AllOps(request, [](const RequestOp& op) { return op.has_request_range(); });
}

bool IsSerializable(const TxnRequest& request) {
  if (request.success().empty() && request.failure().empty()) return false;
  return AllOps(request, [](const RequestOp& op) { return op.request_range().serializable(); });
}

}  // namespace quorate::store

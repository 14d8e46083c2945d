#include "member/store/request_cost.h"

#include <algorithm>
#include <limits>
#include <map>

#include "member/store/lookup.h"

namespace quorate::store {
namespace {

using etcdserverpb::Compare;
using etcdserverpb::RangeRequest;
using etcdserverpb::RequestOp;
using etcdserverpb::TxnRequest;

// Kubernetes' Txns read one value, and others' a few.
constexpr int kPlainValues = 4;
constexpr int64_t kAllKeys = std::numeric_limits<int64_t>::max();

bool IsRanged(const RequestOp& op) {
  return !op.request_range().range_end().empty() || !op.request_delete_range().range_end().empty();
}

bool ReadsValue(const etcdserverpb::PutRequest& put) {
  return put.prev_kv() || put.ignore_value() || put.ignore_lease();
}

bool ReadsValue(const RequestOp& op) {
  if (op.has_request_put()) return ReadsValue(op.request_put());
  return op.has_request_range() || op.request_delete_range().prev_kv();
}

class CostMeter {
 public:
  // The Ranges of a read-only Txn read their values on a worker queue.
  CostMeter(const History& history, bool read_only) : history_(history), read_only_(read_only) {}

  const RequestCost& cost() const { return cost_; }

  void Add(const TxnRequest& txn) {
    for (const Compare& compare : txn.compare()) {
      Walk(KeyRange::Of(compare), compare.target() == Compare::VALUE);
    }
    for (const RequestOp& op : txn.success()) Add(op);
    if (txn.compare().empty()) return;
    for (const RequestOp& op : txn.failure()) Add(op);
  }

  void Add(const etcdserverpb::DeleteRangeRequest& request) {
    Walk(KeyRange::Of(request), request.prev_kv());
    WalkOwnPuts(KeyRange::Of(request), request.prev_kv());
  }

  absl::StatusOr<RequestCost> CostOrError() const {
    if (Within()) return cost_;
    const std::string excess =
        cost_.keys > RequestCost::kMaxKeys
            ? fmt::format("its ranges hold over {} keys", RequestCost::kMaxKeys)
            : fmt::format("it would read over {} values or {} MiB at once", RequestCost::kMaxValues,
                          RequestCost::kMaxValueBytes >> 20);
    return absl::InvalidArgumentError(
        fmt::format("etcdserver: request is too large: {}; use narrower ranges, or read with a "
                    "separate Range request",
                    excess));
  }

 private:
  bool Within() const {
    return cost_.keys <= RequestCost::kMaxKeys && cost_.values <= RequestCost::kMaxValues &&
           cost_.value_bytes <= RequestCost::kMaxValueBytes;
  }

  void Add(const RequestOp& op) {
    if (op.has_request_range()) Add(op.request_range());
    if (op.has_request_put()) Add(op.request_put());
    if (op.has_request_delete_range()) Add(op.request_delete_range());
    if (op.has_request_txn()) Add(op.request_txn());
  }

  void Add(const etcdserverpb::PutRequest& put) {
    Walk(KeyRange(put.key()), ReadsValue(put));
    uint64_t& bytes = own_puts_[put.key()];
    bytes = std::max<uint64_t>(bytes, put.key().size() + put.value().size());
  }

  void Add(const RangeRequest& request) {
    const KeyRange range = KeyRange::Of(request);
    const bool stops_early = request.count_only() || StopsAtLimit(request);
    if (!request.count_only()) {
      const int64_t limit = stops_early ? request.limit() : kAllKeys;
      Walk(range, !read_only_, limit, request.revision());
      WalkOwnPuts(range, /*reads=*/request.revision() <= 0, limit);
    }
    // Counting the rest is cheap only at the current revision.
    if (stops_early && request.revision() > 0) Walk(range, /*reads=*/false);
  }

  // Like a Range, it goes on to the key after its `limit`.
  void Walk(KeyRange range, bool reads, int64_t limit = kAllKeys, Revision revision = 0) {
    if (!Within()) return;
    history_.index().Visit(range, [&](const KeyEntry& entry) {
      const KeyChange* put = entry.PutAt(revision > 0 ? revision : history_.revision());
      if (put != nullptr || ++deleted_ % RequestCost::kDeletedPerKey == 0) ++cost_.keys;
      if (put != nullptr && limit-- == 0) return false;
      if (put != nullptr && reads) {
        ++cost_.values;
        cost_.value_bytes += put->bytes;
      }
      return Within();
    });
  }

  // An op also sees the Txn's earlier puts, which the index does not hold yet.
  void WalkOwnPuts(KeyRange range, bool reads, int64_t limit = kAllKeys) {
    for (auto put = own_puts_.lower_bound(range.first());
         put != own_puts_.end() && !range.EndsBefore(put->first) && limit-- > 0 && Within();
         ++put) {
      ++cost_.keys;
      if (!reads) continue;
      ++cost_.values;
      cost_.value_bytes += put->second;
    }
  }

  const History& history_;
  const bool read_only_;
  RequestCost cost_;
  uint64_t deleted_ = 0;
  // The keys that the Txn puts, with the size of each put.
  std::map<std::string_view, uint64_t> own_puts_;
};

}  // namespace

bool IsPlain(const TxnRequest& request) {
  int values = 0;
  for (const Compare& compare : request.compare()) {
    if (!compare.range_end().empty()) return false;
    values += compare.target() == Compare::VALUE ? 1 : 0;
  }
  for (const auto* branch : {&request.success(), &request.failure()}) {
    for (const RequestOp& op : *branch) {
      if (op.has_request_txn() || IsRanged(op)) return false;
      values += ReadsValue(op) ? 1 : 0;
    }
  }
  return values <= kPlainValues;
}

bool IsPlain(const api::Command& command) {
  return command.has_txn() ? IsPlain(command.txn()) : command.delete_range().range_end().empty();
}

absl::StatusOr<RequestCost> Measure(const History& history, const api::Command& command) {
  CostMeter meter(history, /*read_only=*/false);
  if (command.has_txn()) meter.Add(command.txn());
  if (command.has_delete_range()) {
    meter.Add(command.delete_range());
    if (!command.delete_range().prev_kv()) return meter.cost();
  }
  return meter.CostOrError();
}

absl::StatusOr<RequestCost> MeasureReadOnly(const History& history, const TxnRequest& request) {
  CostMeter meter(history, /*read_only=*/true);
  meter.Add(request);
  return meter.CostOrError();
}

}  // namespace quorate::store

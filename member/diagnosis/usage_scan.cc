#include "member/diagnosis/usage_scan.h"

#include <fmt/format.h>

#include "member/common/base/utf8.h"
#include "member/diagnosis/prefixes.h"
#include "member/store/record_size.h"

namespace quorate::diagnosis {
namespace {

using admin::v1::UsageRequest;
using admin::v1::UsageResponse;

constexpr uint32_t kDefaultDepth = 3;
constexpr uint32_t kMaxDepth = 16;
constexpr uint32_t kDefaultLimit = 20;
constexpr uint32_t kMaxLimit = 1000;
constexpr size_t kListed = 5;
// This many changes, or bytes of a key, take as long as one key.
constexpr size_t kChangesPerKey = 64;
constexpr size_t kBytesPerKey = 1024;

}  // namespace

absl::Status UsageScan::Validate(const UsageRequest& request) {
  if (request.depth() <= kMaxDepth && request.limit() <= kMaxLimit &&
      request.prefix().size() <= kMaxNameBytes) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      fmt::format("the depth may be at most {}, the limit {}, and the prefix {} bytes", kMaxDepth,
                  kMaxLimit, kMaxNameBytes));
}

UsageScan::UsageScan(const UsageRequest& request)
    : prefix_(request.prefix()),
      depth_(request.depth() > 0 ? request.depth() : kDefaultDepth),
      next_key_(prefix_),
      path_(prefix_),
      levels_{{.length = prefix_.size()}},
      prefixes_(request.limit() > 0 ? request.limit() : kDefaultLimit),
      largest_keys_(kListed),
      most_changed_keys_(kListed),
      largest_leases_(kListed) {}

UsageScan::Sums& UsageScan::Sums::operator+=(const Sums& other) {
  keys += other.keys;
  leased_keys += other.leased_keys;
  live_bytes += other.live_bytes;
  history_bytes += other.history_bytes;
  changes += other.changes;
  return *this;
}

UsageScan::Row UsageScan::Sums::Encode(std::string_view name) const {
  Row row;
  row.set_name(std::string(name));
  row.set_keys(keys);
  row.set_leased_keys(leased_keys);
  row.set_live_bytes(live_bytes);
  row.set_history_bytes(history_bytes);
  row.set_changes(changes);
  return row;
}

bool UsageScan::Continue(const store::History& history, const store::Leases& leases,
                         int64_t budget) {
  if (!next_key_) {
    ContinueWithLeases(history, leases, budget);
    return !next_lease_;
  }
  const std::string from = *std::exchange(next_key_, std::nullopt);
  history.index().Visit(etcd::KeyRange::From(from), [&](const store::KeyEntry& entry) {
    if (!entry.key.starts_with(prefix_)) return false;
    if (budget <= 0) {
      next_key_ = entry.key;
      return false;
    }
    budget -= static_cast<int64_t>(1 + entry.changes.size() / kChangesPerKey +
                                   entry.key.size() / kBytesPerKey);
    AddKey(entry);
    return true;
  });
  return false;
}

void UsageScan::AddKey(const store::KeyEntry& entry) {
  const std::string_view name = entry.key.substr(0, kMaxNameBytes);
  Sums sums{.changes = entry.changes.size()};
  for (const store::KeyChange& change : entry.changes)
    sums.history_bytes += store::RecordSize(change);
  if (entry.live()) {
    sums.keys = 1;
    sums.leased_keys = entry.lease != 0 ? 1 : 0;
    sums.live_bytes = store::RecordSize(entry.changes.back());
    sums.history_bytes -= sums.live_bytes;
  }
  const auto encode = [&] {
    if (name.size() == entry.key.size()) return sums.Encode(name);
    return sums.Encode(fmt::format("{}...", CutUtf8(entry.key, kMaxNameBytes - 3)));
  };
  if (entry.live()) largest_keys_.Offer(sums.live_bytes, encode);
  if (sums.changes > 1) most_changed_keys_.Offer(sums.changes, encode);

  while (!name.starts_with(path_)) CloseLevel();
  while (levels_.size() <= depth_) {
    const size_t length = NextPrefix(name, path_.size());
    if (length == 0) break;
    path_ = name.substr(0, length);
    levels_.push_back({.length = length});
  }
  levels_.back().sums += sums;
}

void UsageScan::CloseLevel() {
  const Level closed = levels_.back();
  if (closed.most_changes_below < closed.sums.changes) {
    prefixes_.Offer(closed.sums.bytes(), [&] { return closed.sums.Encode(path_); });
  }
  levels_.pop_back();
  Level& parent = levels_.back();
  parent.sums += closed.sums;
  parent.most_changes_below = std::max(parent.most_changes_below, closed.sums.changes);
  path_.resize(parent.length);
}

void UsageScan::ContinueWithLeases(const store::History& history, const store::Leases& leases,
                                   int64_t budget) {
  auto lease = leases.all().lower_bound(next_lease_.value_or(INT64_MAX));
  for (; lease != leases.all().end() && budget > 0; ++lease, --budget) {
    const size_t keys = history.KeysOf(lease->first).size();
    response_.set_leases(response_.leases() + 1);
    if (keys == 0) {
      response_.set_leases_without_keys(response_.leases_without_keys() + 1);
      continue;
    }
    largest_leases_.Offer(keys, [&] {
      UsageResponse::Lease row;
      row.set_id(lease->first);
      row.set_ttl(lease->second.ttl());
      row.set_keys(keys);
      return row;
    });
  }
  next_lease_ = lease == leases.all().end() ? std::nullopt : std::optional(lease->first);
}

UsageResponse UsageScan::Finish() && {
  while (levels_.size() > 1) CloseLevel();
  *response_.mutable_total() = levels_.front().sums.Encode(prefix_);
  prefixes_.MoveTo(*response_.mutable_prefixes());
  largest_keys_.MoveTo(*response_.mutable_largest_keys());
  most_changed_keys_.MoveTo(*response_.mutable_most_changed_keys());
  largest_leases_.MoveTo(*response_.mutable_largest_leases());
  return std::move(response_);
}

}  // namespace quorate::diagnosis

#include "member/store/principal.h"

#include <algorithm>

#include "member/common/base/errors.h"

namespace quorate::store {
namespace {

absl::Status OkOrDenied(bool allowed) {
  return allowed ? absl::OkStatus() : errors::PermissionDenied();
}

}  // namespace

bool User::HasRole(std::string_view role) const {
  return std::ranges::find(record.roles(), role) != record.roles().end();
}

absl::Status Principal::RequireRoot() const {
  return root_ || user_ != nullptr ? OkOrDenied(root_) : errors::UserNotFound();
}

absl::Status Principal::RequireRootOrUser(std::string_view name) const {
  return user_ != nullptr && user_->record.name() == name ? absl::OkStatus() : RequireRoot();
}

absl::Status Principal::RequireRootOrRole(std::string_view role) const {
  return user_ != nullptr && user_->HasRole(role) ? absl::OkStatus() : RequireRoot();
}

absl::Status Principal::Permits(const etcdserverpb::RangeRequest& request) const {
  return OkOrDenied(MayRead(KeyRange::Of(request)));
}

absl::Status Principal::Permits(const etcdserverpb::TxnRequest& request) const {
  CheckedLeases checked;
  return OkOrDenied(root_ || May(request, checked));
}

absl::Status Principal::Permits(const api::Command& command) const {
  if (command.has_put()) return OkOrDenied(May(command.put(), /*checked=*/nullptr));
  if (command.has_delete_range()) return OkOrDenied(May(command.delete_range()));
  if (command.has_txn()) return Permits(command.txn());
  if (command.has_lease_grant()) return absl::OkStatus();
  if (command.has_lease_revoke()) return OkOrDenied(MayWriteLease(command.lease_revoke().id()));
  return RequireRoot();
}

bool Principal::MayReadLease(int64_t lease) const {
  if (root_) return true;
  const auto& keys = history_->KeysOf(lease);
  return user_ != nullptr ? user_->permissions->readable.CoversAll(keys) : keys.empty();
}

bool Principal::MayWriteLease(int64_t lease) const {
  if (root_) return true;
  const auto& keys = history_->KeysOf(lease);
  return user_ != nullptr ? user_->permissions->writable.CoversAll(keys) : keys.empty();
}

bool Principal::HasManyRanges() const {
  constexpr size_t kFewRanges = 64;
  return !root_ && user_ != nullptr && user_->permissions->writable.span_count() > kFewRanges;
}

bool Principal::MayRead(KeyRange range) const {
  return root_ || (user_ != nullptr && user_->permissions->readable.Covers(range));
}

bool Principal::MayWrite(KeyRange range, bool reads_too) const {
  if (reads_too && !MayRead(range)) return false;
  return root_ || (user_ != nullptr && user_->permissions->writable.Covers(range));
}

bool Principal::May(const etcdserverpb::PutRequest& request, CheckedLeases* checked) const {
  if (!MayWrite(KeyRange(request.key()), request.prev_kv())) return false;
  if (request.lease() == 0) return true;
  // The first denial ends the whole check, so a lease that appears again was allowed.
  if (checked != nullptr && !checked->insert(request.lease()).second) return true;
  return MayWriteLease(request.lease());
}

bool Principal::May(const etcdserverpb::DeleteRangeRequest& request) const {
  return MayWrite(KeyRange::Of(request), request.prev_kv());
}

bool Principal::May(const etcdserverpb::TxnRequest& request, CheckedLeases& checked) const {
  const auto may_compare = [&](const auto& compare) { return MayRead(KeyRange::Of(compare)); };
  const auto may_run = [&](const etcdserverpb::RequestOp& op) { return May(op, checked); };
  return std::ranges::all_of(request.compare(), may_compare) &&
         std::ranges::all_of(request.success(), may_run) &&
         std::ranges::all_of(request.failure(), may_run);
}

bool Principal::May(const etcdserverpb::RequestOp& op, CheckedLeases& checked) const {
  if (op.has_request_range()) return MayRead(KeyRange::Of(op.request_range()));
  if (op.has_request_put()) return May(op.request_put(), &checked);
  if (op.has_request_delete_range()) return May(op.request_delete_range());
  return op.has_request_txn() && May(op.request_txn(), checked);
}

}  // namespace quorate::store

#include "member/store/quota.h"

#include <algorithm>

#include "member/common/base/hash.h"
#include "member/store/compare.h"
#include "member/store/leases.h"
#include "member/store/tables.h"

namespace quorate::store {
namespace {

// An upper bound for the size of a record, without its key and value.
constexpr uint64_t kMaxRecordOverhead = 256;
constexpr uint64_t kAuthRecordOverhead = 32;
constexpr uint64_t kDeletionOverhead = 32;
// Far more than a bcrypt hash.
constexpr uint64_t kLargestUsualHash = 256;

bool IsMember(const api::Configuration& configuration, uint64_t id) {
  return std::ranges::any_of(configuration.members(),
                             [&](const api::Member& member) { return member.id() == id; });
}

uint64_t PutGrowth(const History& history, const etcdserverpb::PutRequest& put,
                   uint64_t least_kept) {
  uint64_t bytes = put.key().size() + put.value().size();
  if (put.ignore_value()) {
    const KeyEntry entry = history.index().Find(put.key());
    if (entry.live()) bytes = entry.changes.back().bytes;
    bytes = std::max(bytes, least_kept);
  }
  return kMaxRecordOverhead + bytes;
}

uint64_t MaxTxnGrowth(const History& history, const etcdserverpb::TxnRequest& txn,
                      uint64_t least_kept) {
  uint64_t most = 0;
  for (const auto* branch : {&txn.success(), &txn.failure()}) {
    uint64_t bytes = 0;
    for (const etcdserverpb::RequestOp& op : *branch) {
      if (op.has_request_put()) bytes += PutGrowth(history, op.request_put(), least_kept);
      if (op.has_request_txn()) bytes += MaxTxnGrowth(history, op.request_txn(), least_kept);
    }
    most = std::max(most, bytes);
  }
  return most;
}

void AddDeletion(const History& history, KeyRange range, uint64_t most, uint64_t& bytes) {
  bool first = true;
  history.index().Visit(range, [&](const KeyEntry& entry) {
    if (entry.live() && !std::exchange(first, false)) bytes += DeletionBytes(entry.key);
    return bytes <= most;
  });
}

void AddDeletions(const History& history, const etcdserverpb::TxnRequest& txn, uint64_t most,
                  uint64_t& bytes) {
  for (const auto* branch : {&txn.success(), &txn.failure()}) {
    for (const etcdserverpb::RequestOp& op : *branch) {
      if (op.has_request_txn()) AddDeletions(history, op.request_txn(), most, bytes);
      if (!op.has_request_delete_range()) continue;
      AddDeletion(history, KeyRange::Of(op.request_delete_range()), most, bytes);
    }
  }
}

// Nested compares see the state before the Txn too.
absl::Status VisitTxnPuts(const History& history, const etcdserverpb::TxnRequest& txn,
                          absl::FunctionRef<void(std::string_view, uint64_t)> visit) {
  QUORATE_ASSIGN_OR_RETURN(const bool succeeds, ComparesHold(history, txn));
  for (const etcdserverpb::RequestOp& op : succeeds ? txn.success() : txn.failure()) {
    if (op.has_request_put())
      visit(op.request_put().key(), PutGrowth(history, op.request_put(), 0));
    if (op.has_request_txn())
      QUORATE_RETURN_IF_ERROR(VisitTxnPuts(history, op.request_txn(), visit));
  }
  return absl::OkStatus();
}

}  // namespace

int64_t Quotas::Of(MemberId member) const {
  const auto found = bytes_.find(Raw(member));
  return found == bytes_.end() ? -1 : found->second;
}

void Quotas::Apply(const api::SetQuota& command, const api::Configuration& configuration) {
  if (!IsMember(configuration, command.member())) return;
  Set(command.member(), command.bytes());
  const std::string name = std::to_string(command.member());
  if (command.bytes() < 0) return Erase(batch_, Table::kQuotas, name);
  Save(batch_, Table::kQuotas, name, command);
}

void Quotas::OnConfiguration(const api::Configuration& configuration) {
  for (const auto& [member, bytes] : std::map(bytes_)) {
    if (IsMember(configuration, member)) continue;
    Set(member, -1);
    Erase(batch_, Table::kQuotas, std::to_string(member));
  }
}

absl::Status Quotas::Load(std::string_view bytes) {
  api::SetQuota record;
  QUORATE_RETURN_IF_ERROR(Parse(bytes, record));
  Set(record.member(), record.bytes());
  return absl::OkStatus();
}

void Quotas::Set(uint64_t member, int64_t bytes) {
  bytes_.erase(member);
  if (bytes >= 0) bytes_[member] = bytes;
  smallest_.reset();
  for (const auto& [each, quota] : bytes_) {
    smallest_ = std::min<uint64_t>(quota, smallest_.value_or(quota));
  }
}

void AuthAndAlarmBytes::Note(std::string_view key, std::optional<uint64_t> size) {
  const Table table{key.front()};
  if (table != Table::kUsers && table != Table::kRoles && table != Table::kTokens &&
      table != Table::kAlarms) {
    return;
  }
  const uint64_t name = Checksum(key);
  if (const auto old = sizes_.extract(name)) total_ -= old.mapped();
  if (size) total_ += sizes_[name] = key.size() + *size + kAuthRecordOverhead;
}

uint64_t MaxGrowth(const History& history, const api::Command& command, uint64_t least_kept) {
  using api::Command;
  switch (command.action_case()) {
    case Command::kPut:
      return PutGrowth(history, command.put(), least_kept);
    case Command::kTxn:
      return MaxTxnGrowth(history, command.txn(), least_kept);
    case Command::kLeaseGrant:
      return Leases::kBytesEach;
    case Command::kUserChangePassword:
      // A password that has leaked must be changed, however full the store is.
      if (command.user_change_password().hashedpassword().size() <= kLargestUsualHash) return 0;
      [[fallthrough]];
    case Command::kUserAdd:
    case Command::kUserGrantRole:
    case Command::kRoleAdd:
    case Command::kRoleGrantPermission:
      // A name is in both the key and the record.
      return kMaxRecordOverhead + 2 * command.ByteSizeLong();
    default:
      return 0;
  }
}

uint64_t DeletionBytes(std::string_view key) { return key.size() + kDeletionOverhead; }

uint64_t DeletionBytes(const History& history, const api::Command& command, uint64_t most) {
  uint64_t bytes = 0;
  if (command.has_delete_range()) {
    AddDeletion(history, KeyRange::Of(command.delete_range()), most, bytes);
  }
  AddDeletions(history, command.txn(), most, bytes);
  return bytes;
}

absl::Status VisitPuts(const History& history, const api::Command& command,
                       absl::FunctionRef<void(std::string_view, uint64_t)> visit) {
  if (command.has_put()) visit(command.put().key(), PutGrowth(history, command.put(), 0));
  return command.has_txn() ? VisitTxnPuts(history, command.txn(), visit) : absl::OkStatus();
}

absl::StatusOr<uint64_t> Growth(const History& history, const api::Command& command) {
  if (!command.has_txn()) return MaxGrowth(history, command);
  uint64_t bytes = 0;
  QUORATE_RETURN_IF_ERROR(
      VisitPuts(history, command, [&](std::string_view, uint64_t growth) { bytes += growth; }));
  return bytes;
}

}  // namespace quorate::store

#include "member/store/leases.h"

#include "member/common/base/errors.h"
#include "member/store/tables.h"

namespace quorate::store {

const api::LeaseRecord* Leases::Find(int64_t id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : &found->second;
}

absl::Status Leases::Grant(const etcdserverpb::LeaseGrantRequest& request, LogIndex index,
                           Revision after) {
  if (records_.contains(request.id())) return errors::LeaseExists();
  Adopt(request.id(), request.ttl(), index, after);
  activity_.granted_ttls.push_back(request.ttl());
  return absl::OkStatus();
}

void Leases::Adopt(int64_t id, int64_t ttl, LogIndex index, Revision after) {
  const api::LeaseRecord* known = Find(id);
  if (known != nullptr && known->ttl() == ttl) return;
  if (known != nullptr) after = known->granted_after();
  api::LeaseRecord& record = records_[id];
  record.set_id(id);
  record.set_ttl(ttl);
  record.set_index(Raw(index));
  record.set_granted_after(after);
  Save(batch_, Table::kLeases, std::to_string(id), record);
  changed_.push_back(id);
}

void Leases::MayHaveEnded(int64_t id, Revision revision) {
  const auto found = records_.find(id);
  if (found == records_.end()) return;
  found->second.set_granted_after(revision - 1);
  Save(batch_, Table::kLeases, std::to_string(id), found->second);
}

void Leases::DropIfUnused(int64_t id) {
  if (history_.KeysOf(id).empty()) Revoke(id).IgnoreError();
}

void Leases::ForgetCheckpoints() {
  for (auto& [id, record] : records_) {
    if (record.remaining() == 0) continue;
    record.clear_remaining();
    Save(batch_, Table::kLeases, std::to_string(id), record);
  }
}

void Leases::Hold(bool held) {
  if (!std::exchange(held_, held) || held) return;
  ForgetCheckpoints();
  for (const auto& [id, record] : records_) {
    if (record.index() == 0) changed_.push_back(id);
  }
}

absl::Status Leases::Revoke(int64_t id) {
  if (records_.erase(id) == 0) return errors::LeaseNotFound();
  Erase(batch_, Table::kLeases, std::to_string(id));
  changed_.push_back(id);
  history_.BeginRevision();
  // A copy, because each delete detaches its key.
  const absl::btree_set<std::string> keys = history_.KeysOf(id);
  for (const std::string& key : keys) history_.Delete(KeyRange(key));
  history_.Count({.txns = keys.size() > 1});
  ++activity_.revoked;
  return absl::OkStatus();
}

absl::Status Leases::ApplyDecisions(const api::LeaseDecisions& decisions, Term term) {
  if (decisions.has_hold_imported()) {
    Hold(decisions.hold_imported());
    return absl::OkStatus();
  }
  // Clients may have renewed the leases at a later leader, unknown to the leader that decided.
  if (Term{decisions.term()} != term) return errors::NotLeader();
  const auto applies_to = [&](int64_t id) {
    return Find(id) && Find(id)->index() <= decisions.as_of();
  };
  for (const int64_t id : decisions.expired()) {
    if (!applies_to(id)) continue;
    QUORATE_RETURN_IF_ERROR(Revoke(id));
    ++activity_.expired;
  }
  for (const api::LeaseDecisions::Checkpoint& checkpoint : decisions.checkpoints()) {
    if (!applies_to(checkpoint.id())) continue;
    api::LeaseRecord& record = records_[checkpoint.id()];
    record.set_remaining(checkpoint.remaining());
    Save(batch_, Table::kLeases, std::to_string(record.id()), record);
  }
  return absl::OkStatus();
}

absl::Status Leases::Load(std::string_view bytes) {
  api::LeaseRecord record;
  QUORATE_RETURN_IF_ERROR(Parse(bytes, record));
  records_[record.id()] = record;
  return absl::OkStatus();
}

}  // namespace quorate::store

#include "member/store/source_changes.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "member/store/following.h"
#include "member/store/tables.h"

namespace quorate::store {
namespace {

// A key may arrive after its lease has ended at the source. This TTL makes the key expire even if
// the source is lost before it sends the delete.
constexpr int64_t kTtlOfUnknownLease = 60;

// Bad bytes from a source must not pass for damage to this member's own state.
absl::Status Malformed() {
  return absl::InvalidArgumentError("the source sent a malformed record");
}

template <typename Account>
absl::Status ParseAccount(const api::Effects::Record& record, std::optional<Account>& account) {
  account.reset();
  if (!record.has_value()) return absl::OkStatus();
  const bool valid = account.emplace().ParseFromString(record.value()) &&
                     account->name() == record.key().substr(1);
  return valid ? absl::OkStatus() : Malformed();
}

// The keys of `held` that `named` lacks.
auto Unnamed(const auto& held, const auto& named) {
  std::vector<typename std::remove_cvref_t<decltype(held)>::key_type> names;
  for (const auto& [name, record] : held) {
    if (!named.contains(name)) names.push_back(name);
  }
  return names;
}

}  // namespace

absl::StatusOr<CheckedChanges> CheckedChanges::Check(const api::SourceChanges& changes,
                                                     const History& history, KeyChange next,
                                                     bool copying) {
  CheckedChanges checked;
  checked.keys_.reserve(changes.records_size());
  for (const api::Effects::Record& record : changes.records()) {
    QUORATE_RETURN_IF_ERROR(checked.Add(record, next));
  }
  QUORATE_RETURN_IF_ERROR(checked.CheckOrder(next, copying));
  if (!copying) QUORATE_RETURN_IF_ERROR(checked.CheckVersions(history));
  return checked;
}

absl::Status CheckedChanges::Add(const api::Effects::Record& record, KeyChange next) {
  if (record.key().empty()) return Malformed();
  const std::string name = record.key().substr(1);
  switch (Table{record.key().front()}) {
    case Table::kHistory: {
      mvccpb::KeyValue parsed;
      const absl::StatusOr<KeyChange> change = DecodeChange(name, record.value(), parsed);
      if (!change.ok() || parsed.key().empty()) return Malformed();
      if (change->deleted ? parsed.lease() != 0 : parsed.mod_revision() != change->revision) {
        return Malformed();
      }
      if (*change < next) return absl::OkStatus();
      keys_.push_back(
          {*change, std::move(parsed), std::string(StoredRecord(record.value()).author)});
      return absl::OkStatus();
    }
    case Table::kLeases: {
      int64_t id = 0;
      api::LeaseRecord lease;
      if (!absl::SimpleAtoi(name, &id) || !lease.ParseFromString(record.value()))
        return Malformed();
      leases_[id] = record.has_value() ? std::optional(lease.ttl()) : std::nullopt;
      return absl::OkStatus();
    }
    case Table::kUsers:
      return ParseAccount(record, users_[name]);
    case Table::kRoles:
      return ParseAccount(record, roles_[name]);
    case Table::kAuthSettings:
      // A missing record would parse as "auth is off".
      return record.has_value() && settings_.emplace().ParseFromString(record.value())
                 ? absl::OkStatus()
                 : Malformed();
    case Table::kTenantQuotas:
      // A standby has its own.
      return absl::OkStatus();
    default:
      return Malformed();
  }
}

absl::Status CheckedChanges::CheckOrder(KeyChange next, bool copying) const {
  for (const auto& [change, record, author] : keys_) {
    if (change < next) return Malformed();
    const bool adjacent =
        change.revision == next.revision
            ? change.sub == next.sub
            : next.sub > 0 && change.revision == next.revision + 1 && change.sub == 0;
    if (!copying && !adjacent) {
      return absl::OutOfRangeError(
          fmt::format("changes before revision {} are missing", change.revision));
    }
    next = {change.revision, change.sub + 1};
  }
  return absl::OkStatus();
}

// A record names its key's version and first revision, so it shows which record came before it.
absl::Status CheckedChanges::CheckVersions(const History& history) const {
  absl::flat_hash_map<std::string_view, KeyState> changed;
  for (const auto& [change, record, author] : keys_) {
    const auto [state, first] = changed.try_emplace(record.key());
    if (first) state->second = history.index().Find(record.key());
    const KeyState before =
        std::exchange(state->second, KeyState{record.create_revision(), record.version()});
    const Revision created = before.version > 0 ? before.create_revision : change.revision;
    const bool follows = change.deleted ? before.version > 0
                                        : record.version() == before.version + 1 &&
                                              record.create_revision() == created;
    if (!follows) {
      return OtherHistory(fmt::format(
          "its revision {} changes a version of a key that this cluster lacks", change.revision));
    }
  }
  return absl::OkStatus();
}

std::optional<KeyChange> CheckedChanges::last() const {
  return keys_.empty() ? std::nullopt : std::optional(keys_.back().change);
}

// `first` is the position of a revision's first record.
bool CheckedChanges::EndsLease(const History& history, size_t first) const {
  if (!keys_[first].change.deleted) return false;
  const auto& attached = history.KeysOf(history.index().Find(keys_[first].record.key()).lease);
  size_t end = first;
  for (; end < keys_.size() && keys_[end].change.revision == keys_[first].change.revision; ++end) {
    if (!keys_[end].change.deleted || !attached.contains(keys_[end].record.key())) return false;
  }
  return end - first == attached.size();
}

void CheckedChanges::MakeInHistory(History& history, Leases& leases, LogIndex index,
                                   std::vector<Revision>& lease_ends) const {
  for (size_t i = 0; i < keys_.size(); ++i) {
    const auto& [change, record, author] = keys_[i];
    if (change.sub == 0 && EndsLease(history, i)) lease_ends.push_back(change.revision);
    if (record.lease() != 0 && leases.Find(record.lease()) == nullptr) {
      leases.Adopt(record.lease(), kTtlOfUnknownLease, index, change.revision - 1);
    }
    const int64_t earlier = history.index().Find(record.key()).lease;
    history.Adopt(change, record, author);
    if (earlier != 0 && history.KeysOf(earlier).empty())
      leases.MayHaveEnded(earlier, change.revision);
  }
}

void CheckedChanges::MakeInLeases(Leases& leases, LogIndex index, Revision revision,
                                  bool all) const {
  if (all) {
    for (const int64_t id : Unnamed(leases.all(), leases_)) leases.DropIfUnused(id);
  }
  for (const auto& [id, ttl] : leases_)
    ttl ? leases.Adopt(id, *ttl, index, revision) : leases.DropIfUnused(id);
}

void CheckedChanges::MakeInAuth(Auth& auth, bool all) const {
  if (all) {
    for (const std::string& name : Unnamed(auth.users(), users_))
      auth.AdoptUser(name, std::nullopt);
    for (const std::string& name : Unnamed(auth.roles(), roles_))
      auth.AdoptRole(name, std::nullopt);
  }
  for (const auto& [name, user] : users_) auth.AdoptUser(name, user);
  for (const auto& [name, role] : roles_) auth.AdoptRole(name, role);
  if (settings_) auth.AdoptSettings(*settings_);
}

}  // namespace quorate::store

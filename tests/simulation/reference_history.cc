#include "tests/simulation/reference_history.h"

#include <algorithm>

#include "member/replica/replica.h"

namespace quorate::simulation {

ReferenceHistory::ReferenceHistory(Context& context, Revision first_revision,
                                   const std::vector<const mvccpb::KeyValue*>& inherited)
    : context_(context), first_revision_(first_revision) {
  for (const mvccpb::KeyValue* record : inherited)
    AddEvent(mvccpb::Event::PUT, record->key()) = *record;
}

ReferenceHistory ReferenceHistory::RewoundTo(Revision revision) const {
  ReferenceHistory copy = *this;
  copy.events_.resize(revision - first_revision_ + 1);
  for (auto& [key, positions] : copy.positions_)
    positions.erase(positions.upper_bound(revision), positions.end());
  for (Write& write : copy.writes_) {
    if (write.applied_at > revision) write.applied_at = 0;
  }
  return copy;
}

ReferenceHistory::Write& ReferenceHistory::Register(Write write, size_t bytes) {
  write.value = fmt::format("{:<{}}", writes_.size(), bytes);
  return writes_.emplace_back(std::move(write));
}

void ReferenceHistory::Follow(const Machine& machine) {
  const replica::Replica* replica = machine.last_replica();
  if (replica == nullptr || context_.safety().Disowns(machine.id())) return;
  const store::Store& store = replica->store();
  if (store.applied_batch().events.empty()) return;
  const uint64_t applied = store.applied().index();
  if (std::exchange(followed_[machine.id()], applied) == applied) return;
  Follow(store.applied_batch().events, machine.name());
}

void ReferenceHistory::Follow(std::span<const store::Event> applied, std::string_view member) {
  while (!applied.empty() && context_.ok()) {
    const Revision next = applied.front().change.revision;
    const size_t count = std::ranges::count(
        applied, next, [](const store::Event& event) { return event.change.revision; });
    if (next == revision() + 1) RecordRevision(applied.front());
    context_.Require(next > first_revision_ && next <= revision(), "{} skipped to revision {}",
                     member, next);
    if (context_.ok()) Compare(member, applied.first(count));
    applied = applied.subspan(count);
  }
}

void ReferenceHistory::RecordRevision(const store::Event& first) {
  events_.emplace_back();
  if (first.change.deleted) return RecordLeaseExpiry(first.key);
  mvccpb::KeyValue record;
  record.ParseFromString(std::string(first.record()));
  RecordWrite(record.value());
}

void ReferenceHistory::RecordWrite(const std::string& value) {
  const size_t number = std::stoul(value);
  Write& write = writes_.at(number);
  context_.Require(write.applied_at == 0, "write {} was applied twice", number);
  context_.Require(!write.refused, "write {} was refused, and yet applied", number);
  context_.Require(number < allowed_writes_, "the old cluster takes writes after it was replaced");
  last_write_ = write.applied_at = revision();
  const Revision before = revision() - 1;
  context_.Require(!write.if_modified_at || write.if_modified_at == ModifiedAt(write.key, before),
                   "write {} was applied although its condition did not hold", number);

  const mvccpb::KeyValue* old = Find(write.key, before);
  mvccpb::KeyValue& put = AddEvent(mvccpb::Event::PUT, write.key);
  put.set_value(write.value);
  put.set_lease(write.lease);
  put.set_create_revision(old != nullptr ? old->create_revision() : revision());
  put.set_version(old != nullptr ? old->version() + 1 : 1);
  if (Find(write.deletes, before) != nullptr) AddEvent(mvccpb::Event::DELETE, write.deletes);
}

// Only the expiry of a lease deletes a key without a put.
void ReferenceHistory::RecordLeaseExpiry(const std::string& key) {
  const mvccpb::KeyValue* deleted = Find(key, revision() - 1);
  if (deleted == nullptr || deleted->lease() == 0) {
    return context_.Require(false, "revision {} deletes {} for no reason", revision(), key);
  }
  for (const mvccpb::KeyValue* record : All(revision() - 1)) {
    if (record->lease() == deleted->lease()) AddEvent(mvccpb::Event::DELETE, record->key());
  }
  context_.Count("checked: ends of leases with keys");
}

mvccpb::KeyValue& ReferenceHistory::AddEvent(mvccpb::Event::EventType type,
                                             const std::string& key) {
  positions_[key][revision()] = events_.back().size();
  mvccpb::Event& event = events_.back().emplace_back();
  event.set_type(type);
  if (const mvccpb::KeyValue* old = Find(key, revision() - 1)) *event.mutable_prev_kv() = *old;
  event.mutable_kv()->set_key(key);
  event.mutable_kv()->set_mod_revision(revision());
  return *event.mutable_kv();
}

void ReferenceHistory::Compare(std::string_view member, std::span<const store::Event> applied) {
  const auto same = [](const store::Event& theirs, const mvccpb::Event& ours) {
    if (ours.type() == mvccpb::Event::PUT) return theirs.record() == ours.kv().SerializeAsString();
    return theirs.change.deleted && theirs.key == ours.kv().key();
  };
  const Revision at = applied.front().change.revision;
  context_.Require(std::ranges::equal(applied, EventsAt(at), same),
                   "{} made other changes than it should at revision {}", member, at);
}

const mvccpb::KeyValue* ReferenceHistory::Find(const std::string& key, Revision at) const {
  const auto positions = positions_.find(key);
  if (positions == positions_.end()) return nullptr;
  const auto later = positions->second.upper_bound(at);
  if (later == positions->second.begin()) return nullptr;
  const auto& [revision, position] = *std::prev(later);
  const mvccpb::Event& event = EventsAt(revision)[position];
  return event.type() == mvccpb::Event::PUT ? &event.kv() : nullptr;
}

Revision ReferenceHistory::ModifiedAt(const std::string& key, Revision at) const {
  const mvccpb::KeyValue* record = Find(key, at);
  return record != nullptr ? record->mod_revision() : 0;
}

std::vector<const mvccpb::KeyValue*> ReferenceHistory::All(Revision at) const {
  std::vector<const mvccpb::KeyValue*> records;
  for (const auto& [key, positions] : positions_) {
    if (const mvccpb::KeyValue* record = Find(key, at)) records.push_back(record);
  }
  return records;
}

}  // namespace quorate::simulation

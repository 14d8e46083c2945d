#include "member/store/history.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "member/store/tables.h"

namespace quorate::store {
namespace {

// A record's name is its revision and sub-revision, big-endian so that they sort. The record of a
// delete has only the key, and so is told from a put by its version of zero.
constexpr size_t kNameBytes = 12;

std::string KeyOf(Change change) {
  unsigned char name[kNameBytes];
  boost::endian::store_big_s64(name, change.revision);
  boost::endian::store_big_u32(name + 8, change.sub);
  return RecordKey(Table::kHistory, {reinterpret_cast<const char*>(name), kNameBytes});
}

void Record(KeyEntry& entry, Change change, const mvccpb::KeyValue& record) {
  entry.changes.push_back(change);
  entry.create_revision = record.create_revision();
  entry.version = record.version();
  entry.lease = record.lease();
}

// How many of the oldest changes neither a read nor a watch from `compacted` on can need.
ptrdiff_t CountHidden(const KeyEntry& entry, Revision compacted) {
  const Change* kept = std::ranges::lower_bound(entry.changes, compacted, {}, &Change::revision);
  if (const Change* visible = entry.PutAt(compacted)) kept = std::min(kept, visible);
  return kept - entry.changes.begin();
}

}  // namespace

absl::Status ReadChange(const engine::Reader& reader, Change change, mvccpb::KeyValue& record) {
  thread_local std::string bytes;
  if (const absl::Status status = reader.Get(KeyOf(change), bytes); !status.ok()) {
    return absl::DataLossError(
        fmt::format("cannot read revision {}: {}", change.revision, Message(status)));
  }
  return Parse(bytes, record);
}

absl::Status History::Read(Change change, mvccpb::KeyValue& record) const {
  const auto found =
      std::ranges::lower_bound(unwritten_, change, {}, &std::pair<Change, std::string>::first);
  if (found != unwritten_.end() && found->first == change) return Parse(found->second, record);
  return ReadChange(*reader_, change, record);
}

Change History::NextChange(bool deleted) {
  if (next_sub_ == 0) ++revision_;
  return {revision_, next_sub_++, deleted};
}

std::optional<Change> History::Put(std::string key, std::string value, int64_t lease) {
  const Change change = NextChange(/*deleted=*/false);
  mvccpb::KeyValue record;
  record.set_key(std::move(key));
  record.set_value(std::move(value));
  record.set_lease(lease);
  record.set_mod_revision(change.revision);
  std::optional<Change> replaced;
  index_.Update(record.key(), [&](KeyEntry& entry) {
    if (entry.live()) replaced = entry.changes.back();
    record.set_create_revision(entry.live() ? entry.create_revision : change.revision);
    record.set_version(entry.version + 1);
    Record(entry, change, record);
  });
  unwritten_.emplace_back(change, record.SerializeAsString());
  return replaced;
}

std::vector<Change> History::Delete(KeyRange range) {
  std::vector<std::string> keys;
  std::vector<Change> ended;
  index_.Visit(range, [&](const KeyEntry& entry) {
    if (entry.live()) {
      keys.push_back(entry.key);
      ended.push_back(entry.changes.back());
    }
    return true;
  });
  mvccpb::KeyValue record;
  for (std::string& key : keys) {
    const Change change = NextChange(/*deleted=*/true);
    record.set_key(std::move(key));
    index_.Update(record.key(), [&](KeyEntry& entry) { Record(entry, change, record); });
    unwritten_.emplace_back(change, record.SerializeAsString());
  }
  return ended;
}

void History::Compact(Revision revision) {
  compacted_ = revision;
  if (revision > 0) sweep_from_ = "";
}

void History::Sweep(int budget, engine::Batch& batch) {
  if (!sweep_from_) return;
  const std::string from = std::move(*sweep_from_);
  sweep_from_.reset();
  ptrdiff_t left = budget;
  index_.Prune(KeyRange::From(from), [&](KeyEntry& entry) {
    // Oldest first, so that stopping halfway never uncovers a put that a delete had ended.
    const ptrdiff_t count = std::min(CountHidden(entry, compacted_), left);
    for (ptrdiff_t i = 0; i < count; ++i) batch.push_back({KeyOf(entry.changes[i]), std::nullopt});
    entry.changes.erase(entry.changes.begin(), entry.changes.begin() + count);
    if (entry.changes.size() <= entry.changes.capacity() / 2) entry.changes.shrink_to_fit();
    left -= count;
    if (left == 0) sweep_from_ = entry.key;
    return left-- > 0;
  });
}

void History::TakeWrites(engine::Batch& batch) {
  for (auto& [change, bytes] : unwritten_) batch.push_back({KeyOf(change), std::move(bytes)});
  unwritten_.clear();
}

absl::Status History::Load(std::string_view name, std::string_view bytes) {
  if (name.size() != kNameBytes) return absl::DataLossError("the state holds a malformed revision");
  QUORATE_RETURN_IF_ERROR(Parse(bytes, loaded_));
  const auto* number = reinterpret_cast<const unsigned char*>(name.data());
  const Change change{boost::endian::load_big_s64(number), boost::endian::load_big_u32(number + 8),
                      loaded_.version() == 0};
  index_.Update(loaded_.key(), [&](KeyEntry& entry) { Record(entry, change, loaded_); });
  return absl::OkStatus();
}

void History::SetRevisions(Revision revision, Revision compacted) {
  revision_ = revision;
  // The sweep may have been cut short, so it starts again.
  Compact(compacted);
}

}  // namespace quorate::store

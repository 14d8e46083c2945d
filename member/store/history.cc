#include "member/store/history.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <limits>

#include "member/common/base/hash.h"
#include "member/store/record_size.h"
#include "member/store/tables.h"

namespace quorate::store {
namespace {

// A record's name is its revision and sub-revision, big-endian so that they sort. The record of a
// delete has only the key, and so is told from a put by its version of zero.
constexpr size_t kNameBytes = 12;
// See KeyChange::bytes.
constexpr size_t kMaxRecordBytes = (1 << 29) - 1;
// How far the pruning of one prefix may overshoot.
constexpr int kPrefixPruneBudget = 1024;

absl::Status RecordMismatch(KeyChange change, std::string_view property) {
  return absl::DataLossError(fmt::format(
      "cannot read revision {}: its record does not have the {} that it was written with",
      change.revision, property));
}

// `checksum` is called only if there is one to compare it with.
absl::Status VerifyRecord(const IndexedRecord& record, size_t size,
                          absl::FunctionRef<uint64_t()> checksum) {
  if (size != record.change.bytes) return RecordMismatch(record.change, "size");
  if (record.checksum == 0 || checksum() == record.checksum) return absl::OkStatus();
  return RecordMismatch(record.change, "checksum");
}

}  // namespace

std::string HistoryKey(KeyChange change) {
  unsigned char name[kNameBytes];
  boost::endian::store_big_s64(name, change.revision);
  boost::endian::store_big_u32(name + 8, change.sub);
  return RecordKey(Table::kHistory, {reinterpret_cast<const char*>(name), kNameBytes});
}

absl::StatusOr<KeyChange> DecodeChange(std::string_view name, std::string_view stored,
                                       mvccpb::KeyValue& record) {
  const StoredRecord parts(stored);
  if (name.size() != kNameBytes || parts.record.size() > kMaxRecordBytes) {
    return absl::DataLossError("the state holds a malformed revision");
  }
  QUORATE_RETURN_IF_ERROR(Parse(parts.record, record));
  const auto* number = reinterpret_cast<const unsigned char*>(name.data());
  return KeyChange{boost::endian::load_big_s64(number), boost::endian::load_big_u32(number + 8),
                   record.version() == 0, static_cast<uint32_t>(parts.record.size()),
                   AuthorClass(parts.author.size())};
}

absl::Status ScanStored(const engine::Reader& reader, KeyChange first, ChangeVisitor visit) {
  mvccpb::KeyValue record;
  absl::StatusOr<KeyChange> change = KeyChange();
  QUORATE_RETURN_IF_ERROR(reader.Scan(HistoryKey(std::max(first, KeyChange())),
                                      [&](std::string_view key, std::string_view stored) {
                                        if (Table{key.front()} != Table::kHistory) return false;
                                        change = DecodeChange(key.substr(1), stored, record);
                                        return change.ok() && visit(*change, record, stored);
                                      }));
  return change.status();
}

absl::Status ScanChanges(const engine::Reader& reader, KeyChange first, ChangeVisitor visit) {
  return ScanStored(reader, first,
                    [&](KeyChange change, const mvccpb::KeyValue& record, std::string_view stored) {
                      return visit(change, record, StoredRecord(stored).record);
                    });
}

absl::Status ReadRecord(const engine::Reader& reader, const IndexedRecord& record,
                        std::string& bytes) {
  if (const absl::Status status = reader.Get(HistoryKey(record.change), bytes); !status.ok()) {
    return absl::DataLossError(
        fmt::format("cannot read revision {}: {}", record.change.revision, Message(status)));
  }
  bytes.erase(0, StoredRecord(bytes).author.size());
  return VerifyRecord(record, bytes.size(), [&] { return Checksum(bytes); });
}

absl::Status History::Read(const IndexedRecord& record, std::string& bytes) const {
  if (unwritten_.empty() || record.change < unwritten_.front().change) {
    return ReadRecord(*reader_, record, bytes);
  }
  const auto before = [&](const Event& event) { return event.change < record.change; };
  bytes = std::ranges::partition_point(unwritten_, before)->record();
  return absl::OkStatus();
}

absl::Status History::Read(const IndexedRecord& record, mvccpb::KeyValue& parsed) const {
  thread_local std::string bytes;
  QUORATE_RETURN_IF_ERROR(Read(record, bytes));
  return Parse(bytes, parsed);
}

absl::Status History::VerifyScanned(std::string_view key, KeyChange change,
                                    uint64_t checksum) const {
  if (change.revision < compacted_ || change.revision > revision_) return absl::OkStatus();
  const KeyEntry entry = index_.Find(key);
  const auto known = std::lower_bound(entry.changes.begin(), entry.changes.end(), change);
  if (known == entry.changes.end() || change < *known) return RecordMismatch(change, "key");
  return VerifyRecord({entry, *known}, change.bytes, [&] { return checksum; });
}

const KeyChange* History::Replaced(const Event& event) const {
  return event.replaced && KeepsReplaced(event.change.revision) ? &*event.replaced : nullptr;
}

const KeyChange* History::Replaced(std::string_view key, Revision revision, bool deleted) const {
  return KeepsReplaced(revision) ? index_.Find(key).ReplacedAt(revision, deleted) : nullptr;
}

const absl::btree_set<std::string>& History::KeysOf(int64_t lease) const {
  static const absl::btree_set<std::string> none;
  const auto found = attached_.find(lease);
  return found == attached_.end() ? none : found->second;
}

KeyUpdate History::Note(const KeyEntry& entry, KeyChange change, const mvccpb::KeyValue& record,
                        std::string_view bytes) {
  if (entry.lease != record.lease()) {
    if (entry.lease != 0) {
      attached_[entry.lease].erase(record.key());
      if (attached_[entry.lease].empty()) attached_.erase(entry.lease);
    }
    if (record.lease() != 0) attached_[record.lease()].insert(record.key());
  }
  const uint64_t checksum = change.deleted ? 0 : Checksum(bytes);
  digest_ += checksum - entry.checksum;
  bytes_ += RecordSize(change);
  appended_bytes_ += RecordSize(change);
  meters_.VisitCovering(record.key(), [&](auto, auto& meter) {
    meter.bytes += RecordSize(change) + (change.deleted ? 0 : RoomForDelete(record.key()));
    if (entry.live()) meter.bytes -= RoomForDelete(record.key());
  });
  if (audit_ && entry.live()) audit_->OnReplaced(entry);
  return {change, {record.create_revision(), record.version(), record.lease(), checksum}};
}

KeyUpdate History::Write(const KeyEntry& entry, KeyChange change, const mvccpb::KeyValue& record,
                         std::string_view author) {
  Event& event = unwritten_.emplace_back(Event{.change = change, .key = record.key()});
  const KeyChange* before =
      entry.live() ? entry.ReplacedAt(change.revision, change.deleted) : nullptr;
  if (before != nullptr) event.replaced = *before;
  const size_t size = record.ByteSizeLong();
  event.stored.resize(author.size() + size);
  char* const end_of_author = std::ranges::copy(author, event.stored.data()).out;
  record.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(end_of_author));
  event.change.bytes = static_cast<uint32_t>(size);
  event.change.author_class = AuthorClass(author.size());
  return Note(entry, event.change, record, event.record());
}

KeyChange History::NextChange(bool deleted) {
  if (next_sub_ == 0) ++revision_;
  return {revision_, next_sub_++, deleted};
}

std::optional<KeyChange> History::Put(std::string key, std::string value, int64_t lease) {
  ++activity_.puts;
  activity_.put_bytes += key.size() + value.size();
  const KeyChange change = NextChange(/*deleted=*/false);
  mvccpb::KeyValue record;
  record.set_key(std::move(key));
  record.set_value(std::move(value));
  record.set_lease(lease);
  record.set_mod_revision(change.revision);
  std::optional<KeyChange> replaced;
  index_.Append(record.key(), [&](const KeyEntry& entry) {
    if (entry.live()) replaced = entry.changes.back();
    record.set_create_revision(entry.live() ? entry.create_revision : change.revision);
    record.set_version(entry.version + 1);
    return Write(entry, change, record, author_);
  });
  return replaced;
}

std::vector<KeyChange> History::Delete(KeyRange range) {
  ++activity_.deletes;
  std::vector<std::string> keys;
  std::vector<KeyChange> ended;
  index_.Visit(range, [&](const KeyEntry& entry) {
    if (entry.live()) {
      keys.emplace_back(entry.key);
      ended.push_back(entry.changes.back());
    }
    return true;
  });
  mvccpb::KeyValue record;
  for (std::string& key : keys) {
    const KeyChange change = NextChange(/*deleted=*/true);
    record.set_key(std::move(key));
    index_.Append(record.key(),
                  [&](const KeyEntry& entry) { return Write(entry, change, record, author_); });
  }
  return ended;
}

void History::Adopt(KeyChange change, const mvccpb::KeyValue& record, std::string_view author) {
  revision_ = change.revision;
  AdoptAhead(change, record, author);
}

void History::AdoptAhead(KeyChange change, const mvccpb::KeyValue& record,
                         std::string_view author) {
  ++(change.deleted ? activity_.deletes : activity_.puts);
  if (!change.deleted) activity_.put_bytes += record.key().size() + record.value().size();
  index_.Append(record.key(),
                [&](const KeyEntry& entry) { return Write(entry, change, record, author); });
}

void History::JumpTo(Revision revision, Revision compacted) {
  std::ranges::sort(unwritten_, std::less(), &Event::change);
  SetRevisions(revision, compacted);
}

void History::Compact(Revision revision) {
  compacted_ = revision;
  if (revision > 0) sweep_from_ = "";
  meters_.OnCompaction();
}

void History::Sweep(int budget, Revision keep_after, engine::Batch& batch) {
  KeepAfter(keep_after);
  if (sweep_from_) sweep_from_ = PruneIndex(*sweep_from_, budget);
  // Oldest first, so that a crash in the middle never brings back a deleted key.
  for (; budget > 0 && CanErase(); --budget) {
    batch.push_back({HistoryKey(*pruned_.begin()), std::nullopt});
    pruned_.erase(pruned_.begin());
    ++activity_.compacted;
  }
}

std::optional<std::string> History::PruneIndex(std::string_view from, int budget) {
  return index_.Prune(from, compacted_, budget, [&](std::string_view key, KeyChange change) {
    bytes_ -= RecordSize(change);
    meters_.VisitCovering(key, [&](auto, auto& meter) { meter.bytes -= RecordSize(change); });
    NotePruned(change);
  });
}

void History::StartMeter(const std::string& prefix) {
  uint64_t bytes = 0;
  index_.Visit(KeyRange(prefix, etcd::PrefixEnd(prefix)), [&](const KeyEntry& entry) {
    for (const KeyChange& change : entry.changes) bytes += RecordSize(change);
    if (entry.live()) bytes += RoomForDelete(entry.key);
    return true;
  });
  meters_.Start(prefix, bytes);
}

void History::FinishPruningOf(std::string_view prefix) {
  if (std::exchange(meters_.Find(prefix)->pruned, true) || !sweep_from_) return;
  std::optional<std::string> next(prefix);
  while (next && (*next < prefix || next->starts_with(prefix))) {
    next = PruneIndex(*next, kPrefixPruneBudget);
  }
}

// An image may have a change both in a key's entry and among the pruned ones.
void History::NotePruned(KeyChange change) {
  if (pruned_.insert(change).second && change.revision > keep_after_) {
    kept_bytes_ += RecordSize(change);
  }
}

absl::Status History::ContinueAudit(const AuditRun& run) {
  QUORATE_RETURN_IF_ERROR(audit_->Check(run, index_));
  if (audit_->done()) audit_.reset();
  return absl::OkStatus();
}

void History::LoadEntry(const KeyEntry& entry) {
  for (const KeyChange change : entry.changes) {
    index_.Append(entry.key, [&](const KeyEntry&) { return KeyUpdate{change, entry}; });
    bytes_ += RecordSize(change);
    newest_in_image_ = std::max(newest_in_image_, change);
  }
  if (entry.lease != 0) attached_[entry.lease].emplace(entry.key);
  digest_ += entry.checksum;
}

absl::Status History::Load(std::string_view name, std::string_view stored) {
  QUORATE_ASSIGN_OR_RETURN(const KeyChange change, DecodeChange(name, stored, loaded_));
  if (!(newest_in_image_ < change)) {
    // The key's page may have been written after this change.
    const KeyEntry entry = index_.Find(loaded_.key());
    if (!entry.changes.empty() && !(entry.changes.back() < change)) return absl::OkStatus();
  }
  index_.Append(loaded_.key(), [&](const KeyEntry& entry) {
    return Note(entry, change, loaded_, StoredRecord(stored).record);
  });
  return absl::OkStatus();
}

void History::SetRevisions(Revision revision, Revision compacted) {
  revision_ = revision;
  // The sweep may have been cut short, so it starts again.
  Compact(compacted);
}

void History::FinishLoading(Revision keep_after) {
  KeepAfter(keep_after);
  FinishPruning();
}

void History::FinishPruning() {
  while (sweep_from_) sweep_from_ = PruneIndex(*sweep_from_, std::numeric_limits<int>::max());
}

void History::KeepAfter(Revision revision) {
  if (revision == keep_after_) return;
  const Revision low = std::min(revision, keep_after_);
  const Revision high = std::max(revision, keep_after_);
  uint64_t between = 0;
  for (auto change = pruned_.lower_bound({low + 1});
       change != pruned_.end() && change->revision <= high; ++change) {
    between += RecordSize(*change);
  }
  kept_bytes_ = revision > keep_after_ ? kept_bytes_ - between : kept_bytes_ + between;
  keep_after_ = revision;
}

}  // namespace quorate::store

#include "member/store/hash.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "member/common/base/crc32c.h"
#include "member/store/tables.h"

namespace quorate::store {

std::string EtcdRevisionKey(KeyChange change) {
  std::string key(17, '_');
  auto* bytes = reinterpret_cast<unsigned char*>(key.data());
  boost::endian::store_big_s64(bytes, change.revision);
  boost::endian::store_big_u64(bytes + 9, change.sub);
  return change.deleted ? key + 't' : key;
}

HistoryHash::HistoryHash(const Store& store, Revision revision)
    : view_(store.View()), revision_(revision), compacted_(store.history().compacted()) {}

// Reads the records, because the key index may be used only on the event loop.
absl::StatusOr<std::vector<KeyChange>> HistoryHash::Kept() const {
  std::vector<KeyChange> kept;
  if (compacted_ <= 0) return kept;
  absl::flat_hash_map<std::string, KeyChange> live;
  const auto replay = [&](Revision first, Revision last) {
    return ScanChanges(*view_, {first},
                       [&](KeyChange change, const mvccpb::KeyValue& record, std::string_view) {
                         if (change.revision > last) return false;
                         if (change.deleted) live.erase(record.key());
                         if (!change.deleted) live[record.key()] = change;
                         return true;
                       });
  };
  const auto collect = [&] {
    kept.clear();
    for (const auto& [key, put] : live) {
      if (put.revision <= compacted_) kept.push_back(put);
    }
  };
  // etcd counts the puts that are still live. If no key is, it counts all that compaction left.
  QUORATE_RETURN_IF_ERROR(replay(0, compacted_));
  collect();
  QUORATE_RETURN_IF_ERROR(replay(compacted_ + 1, revision_));
  if (!live.empty()) collect();
  std::sort(kept.begin(), kept.end());
  return kept;
}

absl::StatusOr<uint32_t> HistoryHash::Compute(bool everything) const {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<KeyChange> kept, Kept());
  Crc32c crc;
  const auto add = [&](std::string_view bytes) { crc.process_bytes(bytes.data(), bytes.size()); };
  add("key");
  QUORATE_RETURN_IF_ERROR(ScanChanges(
      *view_, {}, [&](KeyChange change, const mvccpb::KeyValue&, std::string_view bytes) {
        if (change.revision > revision_) return false;
        if (change.revision > compacted_ || std::binary_search(kept.begin(), kept.end(), change)) {
          add(EtcdRevisionKey(change));
          add(bytes);
        }
        return true;
      }));
  if (!everything) return crc.checksum();
  QUORATE_RETURN_IF_ERROR(
      view_->Scan(RecordKey(Table::kLeases), [&](std::string_view key, std::string_view value) {
        // The other tables change without client requests, so two members would seldom agree on
        // them.
        const Table table{key.front()};
        if (IsArchived(key) || table == Table::kMembers || table == Table::kAlarms) {
          add(key);
          add(value);
        }
        return !IsDerived(key);
      }));
  return crc.checksum();
}

}  // namespace quorate::store

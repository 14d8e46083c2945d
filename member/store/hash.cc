#include "member/store/hash.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <deque>

#include "member/common/base/hash.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::store {
namespace {

// A record's key, as 96 bits of hashes, and the record's place in a scan.
struct Sighting {
  Sighting(std::string_view key, uint32_t place)
      : high(Checksum(key)), low(static_cast<uint32_t>(Checksum(key, high))), place(place) {}
  auto operator<=>(const Sighting&) const = default;

  uint64_t high;
  uint32_t low;
  uint32_t place;
};

// Whether `sorted` has a later record of the same key.
bool IsSeenLater(const std::deque<Sighting>& sorted, const Sighting& record) {
  const auto next = std::upper_bound(sorted.begin(), sorted.end(), record);
  return next != sorted.end() && next->high == record.high && next->low == record.low;
}

bool HoldsCompactedRecords(const History& history) {
  return history.sweeping() || history.kept_bytes() > 0;
}

}  // namespace

std::string EtcdRevisionKey(KeyChange change) {
  std::string key(17, '_');
  auto* bytes = reinterpret_cast<unsigned char*>(key.data());
  boost::endian::store_big_s64(bytes, change.revision);
  boost::endian::store_big_u64(bytes + 9, change.sub);
  return change.deleted ? key + 't' : key;
}

HistoryHash::HistoryHash(const Store& store, Revision revision, Revision bump)
    : view_(store.View()),
      revision_(revision),
      compacted_(store.history().compacted()),
      bump_(bump),
      replacing_from_(HoldsCompactedRecords(store.history()) ? 0 : compacted_) {}

// Reads the records, because the key index may be used only on the event loop.
absl::StatusOr<bool> HistoryHash::AddHistory(Revision live_at, engine::Crc32c& crc) const {
  // Places count from 1. The records before `replacing_from_` all have place 0.
  std::deque<Sighting> sightings;
  if (compacted_ > 0) {
    QUORATE_RETURN_IF_ERROR(
        ScanChanges(*view_, {replacing_from_},
                    [&](KeyChange change, const mvccpb::KeyValue& record, std::string_view) {
                      if (change.revision > live_at) return false;
                      sightings.emplace_back(record.key(), sightings.size() + 1);
                      return true;
                    }));
    std::sort(sightings.begin(), sightings.end());
  }

  uint32_t place = 0;
  bool any_live = bump_ != 0;
  bool bump_is_due = bump_ != 0;
  const auto add_bump_before = [&](Revision revision) {
    if (revision > bump_ && std::exchange(bump_is_due, false)) crc.Add(EtcdRevisionKey({bump_}));
  };
  crc.Add("key");
  QUORATE_RETURN_IF_ERROR(ScanChanges(
      *view_, {}, [&](KeyChange change, const mvccpb::KeyValue& record, std::string_view bytes) {
        if (change.revision > revision_) return false;
        add_bump_before(change.revision);
        if (change.revision >= replacing_from_) ++place;
        const auto is_live = [&] {
          return !change.deleted && !IsSeenLater(sightings, {record.key(), place});
        };
        if (change.revision <= compacted_ && !is_live()) return true;
        any_live = any_live || is_live();
        crc.Add(EtcdRevisionKey(change));
        crc.Add(bytes);
        return true;
      }));
  add_bump_before(INT64_MAX);
  return any_live;
}

absl::StatusOr<uint32_t> HistoryHash::Compute(bool everything) const {
  engine::Crc32c crc;
  // etcd counts the puts that are still live. If no key is, it counts all that compaction left.
  QUORATE_ASSIGN_OR_RETURN(const bool any_live, AddHistory(revision_, crc));
  if (!any_live && compacted_ > 0) {
    crc = {};
    QUORATE_RETURN_IF_ERROR(AddHistory(compacted_, crc).status());
  }
  if (!everything) return crc.checksum();
  QUORATE_RETURN_IF_ERROR(ScanRecords(
      *view_, RecordKey(Table::kTenantQuotas), [&](std::string_view key, std::string_view value) {
        // The other tables change without client requests, so two members would seldom agree on
        // them.
        const Table table{key.front()};
        if (IsArchived(key) || table == Table::kMembers || table == Table::kAlarms) {
          crc.Add(key);
          crc.Add(value);
        }
        return absl::OkStatus();
      }));
  return crc.checksum();
}

}  // namespace quorate::store

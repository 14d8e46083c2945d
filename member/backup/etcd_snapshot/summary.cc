#include "member/backup/etcd_snapshot/summary.h"

#include <absl/container/flat_hash_set.h>

#include "member/backup/etcd_snapshot/etcd_layout.h"
#include "member/common/base/hash.h"
#include "member/engine/crc32c.h"
#include "member/store/hash.h"

namespace quorate::etcd_snapshot {

absl::StatusOr<Summary> Summarize(const SnapshotFile& file) {
  Summary summary{.database_bytes = file.database().size(),
                  .storage_version = file.storage_version()};
  engine::Crc32c crc;
  absl::flat_hash_set<uint64_t> live;
  const auto add = [&](std::string_view key, std::string_view value) {
    crc.Add(key);
    crc.Add(value);
    return absl::OkStatus();
  };
  const auto add_change = [&](store::KeyChange change, const mvccpb::KeyValue& record,
                              std::string_view bytes) {
    summary.revision = change.revision;
    if (change.deleted) {
      live.erase(Checksum(record.key()));
    } else if (!bytes.empty()) {
      live.insert(Checksum(record.key()));
    }
    return add(store::EtcdRevisionKey(change), bytes);
  };
  for (const auto& [name, header] : file.database().buckets()) {
    crc.Add(name);
    QUORATE_RETURN_IF_ERROR(name == etcd::kHistory ? file.ScanHistory(add_change)
                                                   : file.database().Scan(name, add));
  }
  summary.hash = crc.checksum();
  summary.live_keys = live.size();
  return summary;
}

}  // namespace quorate::etcd_snapshot

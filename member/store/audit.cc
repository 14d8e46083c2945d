#include "member/store/audit.h"

#include "member/common/base/hash.h"
#include "member/store/history.h"

namespace quorate::store {
namespace {

// Looking a key up costs about as much as reading this many bytes.
constexpr uint64_t kCostOfAuditedKey = 512;

}  // namespace

absl::StatusOr<AuditRun> ReadAuditRun(const engine::Reader& reader, KeyChange first,
                                      uint64_t bytes) {
  AuditRun run;
  uint64_t read = 0;
  QUORATE_RETURN_IF_ERROR(ScanChanges(
      reader, first, [&](KeyChange change, const mvccpb::KeyValue& record, std::string_view value) {
        if (read >= bytes) {
          run.next = change;
          return false;
        }
        read += value.size() + kCostOfAuditedKey;
        run.records.push_back({change, record.key(), Checksum(value)});
        return true;
      }));
  return run;
}

void Audit::OnReplaced(const KeyEntry& entry) {
  if (IsAhead(entry.changes.back())) remainder_ -= entry.checksum;
}

absl::Status Audit::Check(const AuditRun& run, const KeyIndex& index) {
  for (const auto& [change, key, checksum] : run.records) {
    const KeyEntry entry = index.Find(key);
    const bool current =
        entry.live() && !(entry.changes.back() < change) && !(change < entry.changes.back());
    if (!current || !IsAhead(change)) continue;
    if (checksum != entry.checksum) {
      return absl::DataLossError(
          fmt::format("the record of revision {} is not what was written", change.revision));
    }
    remainder_ -= checksum;
  }
  next_ = run.next.value_or(KeyChange{through_ + 1});
  if (!done() || remainder_ == 0) return absl::OkStatus();
  return absl::DataLossError("the state lacks the record of a live key");
}

}  // namespace quorate::store

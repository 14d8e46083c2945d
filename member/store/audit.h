// Checks the history's records against the key index, a run at a time, while the history changes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/engine/engine.h"
#include "member/store/key_index.h"

namespace quorate::store {

// What the engine has for some consecutive changes.
struct AuditRun {
  struct Record {
    KeyChange change;
    std::string key;
    uint64_t checksum;
  };

  std::vector<Record> records;
  // Where the next run starts. Unset after the last record.
  std::optional<KeyChange> next;
};

// Reads about `bytes` of records from `first` on, on any thread.
absl::StatusOr<AuditRun> ReadAuditRun(const engine::Reader& reader, KeyChange first,
                                      uint64_t bytes);

// It starts from the sum of the live records' checksums, and subtracts each as it is read or
// replaced. So a missing record leaves a remainder.
class Audit {
 public:
  // Covers the records up to `revision`, at which the history has `digest`.
  Audit(Revision revision, uint64_t digest) : through_(revision), remainder_(digest) {}

  KeyChange next() const { return next_; }
  bool done() const { return next_.revision > through_; }

  // The live `entry` is about to be replaced or deleted.
  void OnReplaced(const KeyEntry& entry);
  // `run` must start at next(). A difference is DataLoss.
  absl::Status Check(const AuditRun& run, const KeyIndex& index);

 private:
  bool IsAhead(KeyChange change) const { return !(change < next_) && change.revision <= through_; }

  Revision through_;
  KeyChange next_;
  uint64_t remainder_;
};

}  // namespace quorate::store

#pragma once

#include <memory>

#include "member/backup/etcd_snapshot/snapshot_file.h"
#include "member/engine/engine.h"
#include "member/store/history.h"

namespace quorate::follow {

// The state of a source at one moment. Its methods block.
class SourceRecords {
 public:
  virtual ~SourceRecords() = default;

  // As store::ScanStored.
  virtual absl::Status ScanHistory(store::KeyChange first, store::ChangeVisitor visit) const = 0;
  // The tables after the history, as store/tables.h has them.
  virtual absl::Status ScanRest(etcd_snapshot::RecordSink sink) const = 0;
};

// `engine` must outlive the result.
std::unique_ptr<SourceRecords> RecordsOf(const engine::Reader& engine);
// `file` reads from `input`.
std::unique_ptr<SourceRecords> RecordsOf(std::unique_ptr<etcd_snapshot::Input> input,
                                         etcd_snapshot::SnapshotFile file);

}  // namespace quorate::follow

#include "member/follow/leader/source_records.h"

#include "member/backup/etcd_snapshot/import.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::follow {
namespace {

class RecordsInEngine final : public SourceRecords {
 public:
  explicit RecordsInEngine(const engine::Reader& engine) : engine_(engine) {}

  absl::Status ScanHistory(store::KeyChange first, store::ChangeVisitor visit) const override {
    return store::ScanStored(engine_, first, visit);
  }

  absl::Status ScanRest(etcd_snapshot::RecordSink sink) const override {
    return store::ScanRecords(engine_, store::RecordKey(store::Table::kLeases), sink);
  }

 private:
  const engine::Reader& engine_;
};

class RecordsInFile final : public SourceRecords {
 public:
  RecordsInFile(std::unique_ptr<etcd_snapshot::Input> input, etcd_snapshot::SnapshotFile file)
      : input_(std::move(input)), file_(std::move(file)) {}

  absl::Status ScanHistory(store::KeyChange first, store::ChangeVisitor visit) const override {
    bool wanted = true;
    const absl::Status scanned = file_.ScanHistory(
        [&](store::KeyChange change, const mvccpb::KeyValue& record, std::string_view bytes) {
          wanted = bytes.empty() || visit(change, record, bytes);
          return wanted ? absl::OkStatus() : absl::CancelledError();
        },
        first);
    return wanted ? scanned : absl::OkStatus();
  }

  absl::Status ScanRest(etcd_snapshot::RecordSink sink) const override {
    QUORATE_ASSIGN_OR_RETURN(const auto records, etcd_snapshot::ReadAllButHistory(file_));
    for (const auto& [key, value] : records) QUORATE_RETURN_IF_ERROR(sink(key, value));
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<etcd_snapshot::Input> input_;
  const etcd_snapshot::SnapshotFile file_;
};

}  // namespace

std::unique_ptr<SourceRecords> RecordsOf(const engine::Reader& engine) {
  return std::make_unique<RecordsInEngine>(engine);
}

std::unique_ptr<SourceRecords> RecordsOf(std::unique_ptr<etcd_snapshot::Input> input,
                                         etcd_snapshot::SnapshotFile file) {
  return std::make_unique<RecordsInFile>(std::move(input), std::move(file));
}

}  // namespace quorate::follow

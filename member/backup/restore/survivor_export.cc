#include "member/backup/restore/survivor_export.h"

#include "member/replica/replica.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::restore {
namespace {

using admin::v1::ExportResponse;

constexpr size_t kExportBytes = 1 << 20;

// A new cluster drops the backlog, and applying the rest of the log does not read it.
bool IsExported(std::string_view key) {
  return store::Table{key.front()} != store::Table::kBacklog;
}

}  // namespace

ExportReader::ExportReader(const replica::Replica& replica)
    : replica_(replica),
      view_(replica.store().View()),
      next_index_(replica.store().applied().index() + 1) {}

bool ExportReader::done() const {
  return !next_key_ && LogIndex{next_index_} > replica_.core().log().last().index;
}

absl::StatusOr<ExportResponse> ExportReader::Next() {
  ExportResponse response;
  if (!next_key_) {
    for (size_t bytes = 0; !done() && bytes < kExportBytes;) {
      response.add_entries(replica_.core().log().At(LogIndex{next_index_++}).SerializeAsString());
      bytes += response.entries().rbegin()->size();
    }
    return response;
  }
  QUORATE_ASSIGN_OR_RETURN(store::RecordRun run,
                           store::ReadRecords(*view_, *next_key_, kExportBytes, IsExported));
  next_key_ = std::move(run.next);
  response.set_records(std::move(run.encoded));
  return response;
}

absl::Status ExportImporter::Add(const ExportResponse& response) {
  if (!response.records().empty()) {
    if (store_) return absl::DataLossError("records came after entries");
    if (!replacement_) {
      QUORATE_ASSIGN_OR_RETURN(replacement_, engine_.Replace());
    }
    QUORATE_RETURN_IF_ERROR(store::Parse(response.records(), records_));
    QUORATE_RETURN_IF_ERROR(store::AddRecords(records_, *replacement_));
  }
  if (response.entries().empty()) return absl::OkStatus();
  QUORATE_RETURN_IF_ERROR(Open());
  for (const std::string& bytes : response.entries()) QUORATE_RETURN_IF_ERROR(Apply(bytes));
  return store_->Commit();
}

absl::StatusOr<archive::RestoredData> ExportImporter::Finish() {
  QUORATE_RETURN_IF_ERROR(Open());
  QUORATE_RETURN_IF_ERROR(store_->following().CheckComplete());
  const api::ArchiveMark& mark = store_->backlog().mark();
  archive::RestoredData copy{.compact_revision = store_->history().compacted(),
                             .family = mark.family()};
  copy.ancestors.assign(mark.ancestors().begin(), mark.ancestors().end());
  if (!mark.timeline().empty()) {
    admin::v1::Ancestor& parent = *copy.ancestors.emplace(copy.ancestors.begin());
    parent.set_timeline(mark.timeline());
    *parent.mutable_end() = mark.head();
    // A timeline to which nothing was shipped may be empty, so a restore cannot fall back on it.
    if (mark.has_shipped()) *parent.mutable_left_at() = mark.head();
  }
  copy.point.set_index(store_->applied().index());
  copy.point.set_term(store_->applied().term());
  copy.point.set_revision(store_->history().revision());
  copy.point.set_time_ms(time_ms_ != 0 ? time_ms_ : mark.head().time_ms());
  return copy;
}

absl::Status ExportImporter::Open() {
  if (store_) return absl::OkStatus();
  if (replacement_) QUORATE_RETURN_IF_ERROR(replacement_->Install());
  QUORATE_ASSIGN_OR_RETURN(store_, store::Store::Open(engine_));
  return absl::OkStatus();
}

absl::Status ExportImporter::Apply(const std::string& bytes) {
  api::Entry entry;
  if (!entry.ParseFromString(bytes) || entry.index() != store_->applied().index() + 1) {
    return absl::DataLossError("the log does not continue the state");
  }
  time_ms_ = entry.time_ms();
  return store_->Apply(entry, [](const api::Command&) { return false; }).status();
}

}  // namespace quorate::restore

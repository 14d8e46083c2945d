#include "member/replica/snapshot/source.h"

#include "member/common/api/storage.pb.h"
#include "member/common/base/hash.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::replica {

absl::StatusOr<SnapshotSource::Extent> SnapshotSource::Pin(engine::Engine& engine,
                                                           uint64_t flushed) {
  QUORATE_ASSIGN_OR_RETURN(files_, engine.PinFiles());
  std::string bytes;
  absl::Status read = files_->Get(store::RecordKey(store::Table::kProgress), bytes);
  if (!read.ok() && !absl::IsNotFound(read)) return read;
  api::Progress progress;
  QUORATE_RETURN_IF_ERROR(store::Parse(bytes, progress));
  if (progress.applied().index() < flushed) {
    return absl::DataLossError(
        fmt::format("the files of the state database end at index {}, although {} was flushed",
                    progress.applied().index(), flushed));
  }
  return Extent{progress.applied(), files_->TotalBytes()};
}

absl::StatusOr<api::PeerMessage> SnapshotSource::Read(uint64_t bytes) {
  api::PeerMessage message;
  api::PeerMessage::SnapshotChunk& chunk = *message.mutable_snapshot_chunk();
  if (files_) {
    QUORATE_ASSIGN_OR_RETURN(std::vector<engine::FilePiece> pieces, files_->Read(bytes));
    api::Records records;
    for (engine::FilePiece& piece : pieces) {
      records.add_keys(std::move(piece.name));
      records.add_values(std::move(piece.bytes));
    }
    chunk.set_records(records.SerializeAsString());
    chunk.set_files(true);
    chunk.set_last(files_->AtEnd());
  } else {
    QUORATE_ASSIGN_OR_RETURN(store::RecordRun run, store::ReadRecords(*view_, cursor_, bytes));
    chunk.set_records(std::move(run.encoded));
    chunk.set_last(!run.next);
    cursor_ = run.next.value_or("");
  }
  chunk.set_checksum(Checksum(chunk.records()));
  return message;
}

}  // namespace quorate::replica

#include "member/engine/rocks_replacement.h"

#include <rocksdb/sst_file_writer.h>

#include "member/common/base/disk.h"
#include "member/engine/rocks_incoming.h"

namespace quorate::engine {
namespace {

// Starts writeback while the file is written, so that little is left for the last sync.
rocksdb::EnvOptions WrittenBehind() {
  rocksdb::EnvOptions options;
  options.bytes_per_sync = 8 << 20;
  options.allow_fallocate = false;
  return options;
}

// A separate database, filled with tables of the usual size. The tables go directly to the last
// level, so neither the new nor the old content has to be rewritten.
class RocksReplacement final : public Replacement {
 public:
  explicit RocksReplacement(std::shared_ptr<Databases> databases)
      : databases_(std::move(databases)), incoming_(databases_) {}

  absl::Status Open() {
    QUORATE_ASSIGN_OR_RETURN(
        database_, Database::Open(databases_->space(), Reserve::Need::kDeferrable, incoming_.path(),
                                  /*create=*/true));
    return absl::OkStatus();
  }

  absl::Status Add(std::string_view key, std::string_view value) override {
    if (!table_) {
      if (last_key_ && key <= *last_key_) {
        return absl::InternalError("a replacement's keys must ascend");
      }
      rocksdb::Options options = database_->db->GetOptions();
      if (!shrinks_) options.bottommost_compression = rocksdb::kDisableCompressionOption;
      // Keep the page cache: the member serves from this file as soon as it is installed.
      table_.emplace(WrittenBehind(), options, nullptr,
                     /*invalidate_page_cache=*/false);
      QUORATE_RETURN_IF_ERROR(FromRocks(table_->Open(TablePath())));
    }
    QUORATE_RETURN_IF_ERROR(FromRocks(table_->Put(key, value)));
    table_record_bytes_ += key.size() + value.size();
    NoteFileSize();
    if (table_record_bytes_ < TableBytes(databases_->space().quota_bytes)) return absl::OkStatus();
    last_key_ = key;
    return EndTable();
  }

  absl::Status Finish() override {
    if (table_) QUORATE_RETURN_IF_ERROR(EndTable());
    database_.reset();
    return absl::OkStatus();
  }

  absl::Status Install() override {
    QUORATE_RETURN_IF_ERROR(Finish());
    return incoming_.Install();
  }

 private:
  std::string TablePath() const { return JoinPath(incoming_.path(), "table"); }

  void NoteFileSize() {
    const uint64_t size = table_->FileSize();
    const uint64_t added = size - std::exchange(table_file_bytes_, size);
    incoming_.AddBytes(added);
  }

  absl::Status EndTable() {
    QUORATE_RETURN_IF_ERROR(FromRocks(table_->Finish()));
    NoteFileSize();
    shrinks_ = std::exchange(table_file_bytes_, 0) < std::exchange(table_record_bytes_, 0) / 8 * 7;
    table_.reset();
    rocksdb::IngestExternalFileOptions options;
    options.move_files = true;
    options.write_global_seqno = false;
    QUORATE_RETURN_IF_ERROR(FromRocks(database_->db->IngestExternalFile({TablePath()}, options)));
    // RocksDB may leave this second name of the file, and the next table would overwrite it.
    return SystemDisk().Remove(TablePath());
  }

  const std::shared_ptr<Databases> databases_;
  IncomingPath incoming_;
  std::shared_ptr<Database> database_;
  std::optional<rocksdb::SstFileWriter> table_;
  // The last key of the finished tables.
  std::optional<std::string> last_key_;
  uint64_t table_record_bytes_ = 0;
  uint64_t table_file_bytes_ = 0;
  // Once a table has not shrunk, the rest are written as they are, which is several times as fast.
  // The engine later compresses those that are worth it.
  bool shrinks_ = true;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Replacement>> BeginReplacement(
    std::shared_ptr<Databases> databases) {
  auto replacement = std::make_unique<RocksReplacement>(std::move(databases));
  QUORATE_RETURN_IF_ERROR(replacement->Open());
  return replacement;
}

}  // namespace quorate::engine

#include "member/engine/rocks_engine.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <mutex>

#include "member/base/disk.h"
#include "member/base/log.h"
#include "member/engine/rocks_scrub.h"

namespace quorate::engine {
namespace {

constexpr size_t kWriteBufferBytes = 32 << 20;
constexpr size_t kBlockCacheBytes = 16 << 20;

absl::Status Convert(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const std::string message = "the state database: " + status.ToString();
  if (status.IsCorruption() || status.IsPathNotFound()) return absl::DataLossError(message);
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(message + std::string(kMakeRoom));
  return absl::InternalError(message);
}

// Left to itself RocksDB logs to a file in its directory, and aborts when that meets a full disk.
class LogRelay final : public rocksdb::Logger {
 public:
  LogRelay() : Logger(rocksdb::WARN_LEVEL) {}

  using Logger::Logv;
  void Logv(rocksdb::InfoLogLevel level, const char* format, va_list arguments) override {
    if (level < rocksdb::WARN_LEVEL || level == rocksdb::HEADER_LEVEL) return;
    char text[512];
    std::vsnprintf(text, sizeof text, format, arguments);
    LogInfo("the state database reports text={}", text);
  }
};

rocksdb::Options MakeOptions() {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(kBlockCacheBytes, /*num_shard_bits=*/2);
  // A start scans everything, and pays for each block. Larger ones would slow reads of one key.
  table.block_size = 16 << 10;
  table.checksum = rocksdb::kXXH3;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.write_buffer_size = kWriteBufferBytes;
  // On ext4, a sync of the log can wait for all of another file's sync, so that must stay short.
  options.bytes_per_sync = 1 << 20;
  options.compression = rocksdb::kNoCompression;
  options.level_compaction_dynamic_level_bytes = true;
  // Keys with the same first byte mostly arrive in order, so each is placed next to the last.
  options.allow_concurrent_memtable_write = false;
  options.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(1));
  options.info_log = std::make_shared<LogRelay>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_file_opening_threads = 1;
  return options;
}

// The first damage that a read has met. Any thread may use it.
class Damage {
 public:
  absl::Status Check() const { return met_ ? first_ : absl::OkStatus(); }

  absl::Status Note(absl::Status read) {
    if (absl::IsDataLoss(read)) std::call_once(once_, [&] { Keep(read); });
    return read;
  }

 private:
  void Keep(const absl::Status& damage) {
    first_ = damage;
    met_ = true;
  }

  std::once_flag once_;
  absl::Status first_;
  std::atomic<bool> met_ = false;
};

absl::Status Get(rocksdb::DB& db, Damage& damage, const rocksdb::ReadOptions& options,
                 std::string_view key, std::string& value) {
  QUORATE_RETURN_IF_ERROR(damage.Check());
  const rocksdb::Status status = db.Get(options, key, &value);
  return status.IsNotFound() ? absl::NotFoundError("no such record") : damage.Note(Convert(status));
}

absl::Status Scan(rocksdb::DB& db, Damage& damage, rocksdb::ReadOptions options,
                  std::string_view start, Reader::Visitor visit) {
  QUORATE_RETURN_IF_ERROR(damage.Check());
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> cursor(db.NewIterator(options));
  for (cursor->Seek(start); cursor->Valid(); cursor->Next()) {
    if (!visit(cursor->key().ToStringView(), cursor->value().ToStringView())) break;
  }
  return damage.Note(Convert(cursor->status()));
}

class RocksView final : public Reader {
 public:
  RocksView(std::shared_ptr<rocksdb::DB> db, std::shared_ptr<Damage> damage)
      : db_(std::move(db)), damage_(std::move(damage)) {
    options_.snapshot = db_->GetSnapshot();
  }
  RocksView(const RocksView&) = delete;
  RocksView& operator=(const RocksView&) = delete;
  ~RocksView() override { db_->ReleaseSnapshot(options_.snapshot); }

  absl::Status Get(std::string_view key, std::string& value) const override {
    return engine::Get(*db_, *damage_, options_, key, value);
  }
  absl::Status Scan(std::string_view start, Visitor visit) const override {
    return engine::Scan(*db_, *damage_, options_, start, visit);
  }

 private:
  const std::shared_ptr<rocksdb::DB> db_;
  const std::shared_ptr<Damage> damage_;
  rocksdb::ReadOptions options_;
};

// The disk works while the file is made, so that little is left for the last sync.
rocksdb::EnvOptions WrittenBehind() {
  rocksdb::EnvOptions options;
  options.bytes_per_sync = 8 << 20;
  return options;
}

// One table file with the new content, and a tombstone for every older key. A tombstone does not
// cover the keys of its own file, and ingesting a file is atomic.
class RocksReplacement final : public Replacement {
 public:
  RocksReplacement(std::shared_ptr<rocksdb::DB> db, std::string path)
      : db_(std::move(db)),
        path_(std::move(path)),
        // The member answers from the file as soon as it is installed.
        writer_(WrittenBehind(), db_->GetOptions(), nullptr, /*invalidate_page_cache=*/false) {}
  RocksReplacement(const RocksReplacement&) = delete;
  RocksReplacement& operator=(const RocksReplacement&) = delete;
  ~RocksReplacement() override { db_->GetEnv()->DeleteFile(path_).PermitUncheckedError(); }

  absl::Status Open() {
    QUORATE_RETURN_IF_ERROR(Convert(writer_.Open(path_)));
    return Convert(writer_.DeleteRange("", "\xff"));
  }

  absl::Status Add(std::string_view key, std::string_view value) override {
    return Convert(writer_.Put(key, value));
  }

  absl::Status Install() override {
    QUORATE_RETURN_IF_ERROR(Convert(writer_.Finish()));
    rocksdb::IngestExternalFileOptions options;
    options.move_files = true;
    options.write_global_seqno = false;
    return Convert(db_->IngestExternalFile({path_}, options));
  }

 private:
  const std::shared_ptr<rocksdb::DB> db_;
  const std::string path_;
  rocksdb::SstFileWriter writer_;
};

class RocksEngine final : public Engine {
 public:
  RocksEngine(std::unique_ptr<rocksdb::DB> db, std::string incoming)
      : db_(std::move(db)), incoming_(std::move(incoming)) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    return engine::Get(*db_, *damage_, {}, key, value);
  }

  absl::Status Scan(std::string_view start, Visitor visit) const override {
    return engine::Scan(*db_, *damage_, {}, start, visit);
  }

  absl::Status Scrub(ReadThrottle throttle) const override {
    return ScrubRocksFiles(*db_, throttle);
  }

  absl::Status Write(const Batch& batch) override {
    QUORATE_RETURN_IF_ERROR(damage_->Check());
    rocksdb::WriteBatch encoded;
    for (const auto& [key, value] : batch) {
      QUORATE_RETURN_IF_ERROR(Convert(value ? encoded.Put(key, *value) : encoded.Delete(key)));
    }
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    return Convert(db_->Write(options, &encoded));
  }

  absl::Status Flush() override { return Convert(db_->Flush({})); }

  std::shared_ptr<const Reader> View() const override {
    return std::make_shared<RocksView>(db_, damage_);
  }

  absl::StatusOr<std::unique_ptr<Replacement>> Replace() override {
    auto replacement = std::make_unique<RocksReplacement>(
        db_, fmt::format("{}/{}.sst", incoming_, ++replacements_));
    QUORATE_RETURN_IF_ERROR(replacement->Open());
    return replacement;
  }

  absl::Status Reclaim() override {
    rocksdb::CompactRangeOptions options;
    options.exclusive_manual_compaction = false;
    options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
    const rocksdb::Status status = db_->CompactRange(options, nullptr, nullptr);
    return status.IsIncomplete() ? absl::OkStatus() : Convert(status);
  }

  void StopReclaiming() override { db_->DisableManualCompaction(); }

  uint64_t SizeBytes() const override {
    uint64_t files = 0;
    uint64_t memory = 0;
    db_->GetIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &files);
    db_->GetIntProperty(rocksdb::DB::Properties::kCurSizeAllMemTables, &memory);
    return files + memory;
  }

 private:
  const std::shared_ptr<rocksdb::DB> db_;
  const std::shared_ptr<Damage> damage_ = std::make_shared<Damage>();
  const std::string incoming_;
  std::atomic<uint64_t> replacements_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> OpenRocksEngine(const std::string& directory, bool create) {
  rocksdb::Options options = MakeOptions();
  options.create_if_missing = create;
  if (!create && options.env->FileExists(directory + "/CURRENT").IsNotFound()) {
    return absl::DataLossError(fmt::format("the state database is missing from {}", directory));
  }
  // RocksDB would make it too, but logs an error first.
  QUORATE_RETURN_IF_ERROR(Convert(options.env->CreateDirIfMissing(directory)));
  rocksdb::DB* opened = nullptr;
  QUORATE_RETURN_IF_ERROR(Convert(rocksdb::DB::Open(options, directory, &opened)));
  std::unique_ptr<rocksdb::DB> db(opened);

  // A crash may have left a replacement half built.
  const std::string incoming = directory + "/incoming";
  std::error_code ignored;
  std::filesystem::remove_all(incoming, ignored);
  QUORATE_RETURN_IF_ERROR(Convert(options.env->CreateDirIfMissing(incoming)));
  return std::make_unique<RocksEngine>(std::move(db), incoming);
}

}  // namespace quorate::engine

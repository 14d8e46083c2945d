#include "member/engine/rocks_database.h"

#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <cstdio>

#include "member/common/base/disk.h"
#include "member/common/base/log.h"
#include "member/engine/takeover.h"

namespace quorate::engine {
namespace {

constexpr int kNever = 1 << 20;

// By default RocksDB logs to a file in its directory, and aborts if that disk is full.
class LogRelay final : public rocksdb::Logger {
 public:
  explicit LogRelay(std::shared_ptr<const RocksFiles> files)
      : Logger(rocksdb::WARN_LEVEL), files_(std::move(files)) {}

  using Logger::Logv;
  void Logv(rocksdb::InfoLogLevel level, const char* format, va_list arguments) override {
    if (level < rocksdb::WARN_LEVEL || level == rocksdb::HEADER_LEVEL) return;
    // RocksDB would repeat the same warning each second.
    if (files_->retired() || files_->starved()) return;
    char text[512];
    std::vsnprintf(text, sizeof text, format, arguments);
    // These are said of each file that a restore or a snapshot has built, or of each rewrite.
    for (const char* routine : {"opened without unique ID", "Tail prefetch size",
                                "epoch numbers are inferred", "use of deprecated option"}) {
      if (std::string_view(text).find(routine) != std::string_view::npos) return;
    }
    LogInfo("the state database reports text={}", text);
  }

 private:
  const std::shared_ptr<const RocksFiles> files_;
};

uint64_t ShareOfQuota(int64_t quota_bytes, int64_t parts, int64_t most) {
  return quota_bytes < 0 ? most : std::clamp<int64_t>(quota_bytes / parts, 1 << 20, most);
}

rocksdb::Options MakeOptions(const RocksSpace& space) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(space.memory.block_cache_bytes, /*num_shard_bits=*/2);
  // A read of one record decompresses a whole block.
  table.block_size = 4 << 10;
  // The index is in memory. This stores most of its entries as differences.
  table.index_block_restart_interval = 8;
  // Most reads pass the deletions that wait above the last level. That level needs no filter.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.checksum = rocksdb::kXXH3;
  // Tables must open after a rollback. RocksDB 9 would write version 6, which RocksDB 7.8 cannot
  // read.
  table.format_version = 5;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.write_buffer_size = WriteBufferWithin(space);
  options.optimize_filters_for_hits = true;
  // A rewrite frees its input only at its end, so this bounds the room that it needs.
  options.target_file_size_base = TableBytes(space.quota_bytes);
  options.compaction_readahead_size = 256 << 10;
  // RocksDB would slow writes by making them sleep. CanWrite takes the place of that.
  options.max_write_buffer_number = kNever;
  options.level0_slowdown_writes_trigger = kNever;
  options.level0_stop_writes_trigger = kNever;
  options.soft_pending_compaction_bytes_limit = 0;
  options.hard_pending_compaction_bytes_limit = 0;
  // Otherwise the reader that is the last to use a file deletes it.
  options.avoid_unnecessary_blocking_io = true;
  // RocksDB would allocate space far ahead of what it writes.
  options.allow_fallocate = false;
  // A database that was replaced can open no file, so all must be open already.
  options.max_open_files = -1;
  // On ext4, a sync of the log can wait for all of another file's sync, so that must stay short.
  options.bytes_per_sync = 1 << 20;
  // A flush is soon rewritten, so only the last level is compressed. A dictionary for each table,
  // from the table's start, makes up for the small blocks.
  options.compression = rocksdb::kNoCompression;
  options.bottommost_compression = kCodec;
  options.bottommost_compression_opts.enabled = true;
  options.bottommost_compression_opts.max_dict_bytes = 16 << 10;
  options.bottommost_compression_opts.max_dict_buffer_bytes = 1 << 20;
  // One block in this many is compressed on trial, to find the tables that are not worth it.
  options.sample_for_compression = 128;
  // Keys with the same first byte mostly arrive in order, so each is placed next to the last.
  options.allow_concurrent_memtable_write = false;
  options.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(1));
  // A start reads all of the manifest, and a snapshot of files has it too.
  options.max_manifest_file_size = 8 << 20;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_file_opening_threads = 1;
  // RocksDB 9 has other defaults for these. The first would reshape the levels of an existing
  // database at its start, whatever room that takes. Nothing reads the options file.
  options.level_compaction_dynamic_level_bytes = false;
  options.fail_if_options_file_error = false;
  return options;
}

// Ingested records have the sequence number 0, and so has a view that is made before the first
// write. While such a view is open, a compaction of RocksDB 7.8 takes those records for overwritten
// and drops them. So this writes something that changes nothing.
rocksdb::Status LeaveSequenceZero(rocksdb::DB& db) {
  // Any key would do. This one lies among those that each flush has anyway.
  const rocksdb::Slice key = "w";
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  std::string value;
  const rocksdb::Status read = db.Get({}, key, &value);
  if (read.IsNotFound()) return db.Delete(options, key);
  return read.ok() ? db.Put(options, key, value) : read;
}

}  // namespace

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const std::string message = "the state database: " + status.ToString();
  if (status.IsCorruption() || status.IsPathNotFound()) return absl::DataLossError(message);
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(message + std::string(kMakeRoom));
  return absl::InternalError(message);
}

uint64_t WriteBufferBytes(int64_t quota_bytes) { return ShareOfQuota(quota_bytes, 32, 32 << 20); }

uint64_t WriteBufferWithin(const RocksSpace& space) {
  return std::min(WriteBufferBytes(space.quota_bytes), space.memory.write_buffer_bytes);
}

uint64_t TableBytes(int64_t quota_bytes) { return ShareOfQuota(quota_bytes, 32, 64 << 20); }

absl::StatusOr<std::shared_ptr<Database>> Database::Open(const RocksSpace& space,
                                                         Reserve::Need need,
                                                         const std::string& directory,
                                                         bool create) {
  auto opened = std::make_shared<Database>();
  opened->files = std::make_shared<RocksFiles>(space.reserve, need);
  opened->env = rocksdb::NewCompositeEnv(opened->files);
  rocksdb::Options options = MakeOptions(space);
  options.create_if_missing = create;
  options.env = opened->env.get();
  options.listeners = {opened->files->MakeListener()};
  opened->rewriter = RocksRewriter::Attach(options, opened->files);
  options.info_log = std::make_shared<LogRelay>(opened->files);
  // RocksDB would create the directory too, but logs an error first.
  QUORATE_RETURN_IF_ERROR(FromRocks(options.env->CreateDirIfMissing(directory)));
  rocksdb::DB* db = nullptr;
  QUORATE_RETURN_IF_ERROR(FromRocks(rocksdb::DB::Open(options, directory, &db)));
  opened->db.reset(db);
  if (db->GetLatestSequenceNumber() == 0 &&
      opened->Number(rocksdb::DB::Properties::kLiveSstFilesSize) > 0) {
    QUORATE_RETURN_IF_ERROR(FromRocks(LeaveSequenceZero(*db)));
  }
  QUORATE_RETURN_IF_ERROR(opened->rewriter->Start(*db));
  return opened;
}

Database::~Database() {
  if (rewriter) rewriter->Stop();
}

uint64_t Database::Number(const std::string& property) const {
  uint64_t number = 0;
  db->GetIntProperty(property, &number);
  return number;
}

std::shared_ptr<Database> Databases::Current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

std::string Databases::NewFolder() {
  return fmt::format("{}/{}/{}", directory_, kIncomingFolder, ++folders_);
}

absl::Status Databases::Install(const std::string& built) {
  const std::lock_guard installing(installing_);
  const std::shared_ptr<Database> old = Current();
  const uint64_t bytes = old->Number(rocksdb::DB::Properties::kTotalSstFilesSize);
  old->files->Retire();
  const auto opened = [&]() -> absl::StatusOr<std::shared_ptr<Database>> {
    Disk& disk = SystemDisk();
    const auto reserved = space_.reserve ? WithReserve(disk, *space_.reserve) : nullptr;
    QUORATE_RETURN_IF_ERROR(TakeOver(reserved ? *reserved : disk, directory_, built));
    return Database::Open(space_, Reserve::Need::kVital, directory_, /*create=*/false);
  }();
  installed_ = opened.status();
  QUORATE_RETURN_IF_ERROR(installed_);
  transient_bytes += bytes;
  const std::lock_guard lock(mutex_);
  replaced_.push_back({old, bytes});
  current_ = *opened;
  return absl::OkStatus();
}

absl::Status Databases::StatusUnlessReplaced(const Database& database,
                                             const rocksdb::Status& status) {
  if (!database.files->retired()) return FromRocks(status);
  const std::lock_guard installing(installing_);
  return installed_;
}

void Databases::FreeReplaced() {
  while (std::optional<Old> unused = TakeUnused()) {
    unused->database.reset();
    transient_bytes -= unused->bytes;
  }
}

std::optional<Databases::Old> Databases::TakeUnused() {
  const std::lock_guard lock(mutex_);
  const auto unused =
      std::ranges::find_if(replaced_, [](const Old& old) { return old.database.use_count() == 1; });
  if (unused == replaced_.end()) return std::nullopt;
  Old taken = std::move(*unused);
  replaced_.erase(unused);
  return taken;
}

}  // namespace quorate::engine

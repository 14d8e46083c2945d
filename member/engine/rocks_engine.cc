#include "member/engine/rocks_engine.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <vector>

#include "member/base/disk.h"
#include "member/base/log.h"
#include "member/engine/rocks_files.h"
#include "member/engine/rocks_scrub.h"
#include "member/engine/takeover.h"

namespace quorate::engine {
namespace {

constexpr size_t kBlockCacheBytes = 16 << 20;
// An iterator keeps all the files that were live when it was made, so a long scan takes new ones.
constexpr uint64_t kBytesPerIterator = 8 << 20;
constexpr int kNever = 1 << 20;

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
  explicit LogRelay(std::shared_ptr<const RocksFiles> files)
      : Logger(rocksdb::WARN_LEVEL), files_(std::move(files)) {}

  using Logger::Logv;
  void Logv(rocksdb::InfoLogLevel level, const char* format, va_list arguments) override {
    if (level < rocksdb::WARN_LEVEL || level == rocksdb::HEADER_LEVEL) return;
    // It would repeat the same complaint each second.
    if (files_->retired() || files_->starved()) return;
    char text[512];
    std::vsnprintf(text, sizeof text, format, arguments);
    LogInfo("the state database reports text={}", text);
  }

 private:
  const std::shared_ptr<const RocksFiles> files_;
};

uint64_t ShareOfQuota(int64_t quota_bytes, int64_t parts, int64_t most) {
  return quota_bytes < 0 ? most : std::clamp<int64_t>(quota_bytes / parts, 1 << 20, most);
}

uint64_t TableBytes(int64_t quota_bytes) { return ShareOfQuota(quota_bytes, 32, 64 << 20); }

// A compaction out of level 0 rewrites all of that level at once, and all of the next.
constexpr int kBuffersInBaseLevel = 4;
constexpr int kMostLevel0Files = kBuffersPerRewrite - kBuffersInBaseLevel;

rocksdb::Options MakeOptions(int64_t quota_bytes) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(kBlockCacheBytes, /*num_shard_bits=*/2);
  // A start scans everything, and pays for each block. Larger ones would slow reads of one key.
  table.block_size = 16 << 10;
  table.checksum = rocksdb::kXXH3;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.write_buffer_size = WriteBufferBytes(quota_bytes);
  // A compaction frees its input only at its end, so these bound the room that it needs.
  options.target_file_size_base = TableBytes(quota_bytes);
  options.max_bytes_for_level_base = kBuffersInBaseLevel * options.write_buffer_size;
  options.max_compaction_bytes = 4 * options.target_file_size_base;
  // RocksDB would slow writes by making them sleep. CanWrite takes the place of that.
  options.max_write_buffer_number = kNever;
  options.level0_slowdown_writes_trigger = kNever;
  options.level0_stop_writes_trigger = kNever;
  options.soft_pending_compaction_bytes_limit = 0;
  options.hard_pending_compaction_bytes_limit = 0;
  // Otherwise the reader that is the last to use a file deletes it.
  options.avoid_unnecessary_blocking_io = true;
  // It would take room far ahead of what it writes.
  options.allow_fallocate = false;
  // A database that was replaced can open no file, so all must be open already.
  options.max_open_files = -1;
  // On ext4, a sync of the log can wait for all of another file's sync, so that must stay short.
  options.bytes_per_sync = 1 << 20;
  options.compression = rocksdb::kNoCompression;
  options.level_compaction_dynamic_level_bytes = true;
  // Keys with the same first byte mostly arrive in order, so each is placed next to the last.
  options.allow_concurrent_memtable_write = false;
  options.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(1));
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_file_opening_threads = 1;
  return options;
}

// One open database. The engine has a new one after each replacement.
struct Database {
  static absl::StatusOr<std::shared_ptr<Database>> Open(const RocksSpace& space, Reserve::Need need,
                                                        const std::string& directory, bool create) {
    auto opened = std::make_shared<Database>();
    opened->files = std::make_shared<RocksFiles>(space.reserve, need);
    opened->env = rocksdb::NewCompositeEnv(opened->files);
    rocksdb::Options options = MakeOptions(space.quota_bytes);
    options.create_if_missing = create;
    options.env = opened->env.get();
    options.listeners = {opened->files->MakeListener()};
    options.info_log = std::make_shared<LogRelay>(opened->files);
    // RocksDB would make it too, but logs an error first.
    QUORATE_RETURN_IF_ERROR(Convert(options.env->CreateDirIfMissing(directory)));
    rocksdb::DB* db = nullptr;
    QUORATE_RETURN_IF_ERROR(Convert(rocksdb::DB::Open(options, directory, &db)));
    opened->db.reset(db);
    return opened;
  }

  uint64_t Number(const std::string& property) const {
    uint64_t number = 0;
    db->GetIntProperty(property, &number);
    return number;
  }

  std::shared_ptr<RocksFiles> files;
  std::unique_ptr<rocksdb::Env> env;
  std::unique_ptr<rocksdb::DB> db;
};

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
  std::unique_ptr<rocksdb::Iterator> cursor(db.NewIterator(options));
  uint64_t bytes = 0;
  for (cursor->Seek(start); cursor->Valid(); cursor->Next()) {
    if (bytes >= kBytesPerIterator && options.snapshot != nullptr) {
      const std::string key = cursor->key().ToString();
      cursor.reset(db.NewIterator(options));
      cursor->Seek(key);
      if (!cursor->Valid()) break;
      bytes = 0;
    }
    bytes += cursor->key().size() + cursor->value().size();
    if (!visit(cursor->key().ToStringView(), cursor->value().ToStringView())) break;
  }
  return damage.Note(Convert(cursor->status()));
}

class RocksView final : public Reader {
 public:
  RocksView(std::shared_ptr<Database> database, std::shared_ptr<Damage> damage)
      : database_(std::move(database)), damage_(std::move(damage)) {
    options_.snapshot = database_->db->GetSnapshot();
  }
  RocksView(const RocksView&) = delete;
  RocksView& operator=(const RocksView&) = delete;
  ~RocksView() override { database_->db->ReleaseSnapshot(options_.snapshot); }

  absl::Status Get(std::string_view key, std::string& value) const override {
    return engine::Get(*database_->db, *damage_, options_, key, value);
  }
  absl::Status Scan(std::string_view start, Visitor visit) const override {
    return engine::Scan(*database_->db, *damage_, options_, start, visit);
  }

 private:
  const std::shared_ptr<Database> database_;
  const std::shared_ptr<Damage> damage_;
  rocksdb::ReadOptions options_;
};

// The databases of one directory: the current one, and those that it has replaced and that views
// may still read. Any thread may use it.
class Databases {
 public:
  Databases(const RocksSpace& space, std::string directory, std::shared_ptr<Database> first)
      : space_(space), directory_(std::move(directory)), current_(std::move(first)) {}

  const RocksSpace& space() const { return space_; }

  std::shared_ptr<Database> Current() const {
    const std::lock_guard lock(mutex_);
    return current_;
  }

  std::string NewFolder() {
    return fmt::format("{}/{}/{}", directory_, kIncomingFolder, ++folders_);
  }

  // The old database keeps its files open, so it can be read although they are deleted.
  absl::Status Install(const std::string& built) {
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

  // Work on a database fails once that is replaced, and is moot if the new one is in place.
  absl::Status Outcome(const Database& database, const rocksdb::Status& status) {
    if (!database.files->retired()) return Convert(status);
    const std::lock_guard installing(installing_);
    return installed_;
  }

  void FreeReplaced() {
    while (std::optional<Old> unused = TakeUnused()) {
      unused->database.reset();
      transient_bytes -= unused->bytes;
    }
  }

  // Of replacements, and of the databases that were replaced.
  std::atomic<uint64_t> transient_bytes = 0;

 private:
  struct Old {
    std::shared_ptr<Database> database;
    uint64_t bytes;
  };

  std::optional<Old> TakeUnused() {
    const std::lock_guard lock(mutex_);
    const auto unused = std::ranges::find_if(
        replaced_, [](const Old& old) { return old.database.use_count() == 1; });
    if (unused == replaced_.end()) return std::nullopt;
    Old taken = std::move(*unused);
    replaced_.erase(unused);
    return taken;
  }

  const RocksSpace space_;
  const std::string directory_;
  std::atomic<uint64_t> folders_ = 0;

  std::mutex installing_;
  absl::Status installed_;

  // Never held while the disk works.
  mutable std::mutex mutex_;
  std::shared_ptr<Database> current_;
  // Kept here so that the event loop, where most views end, never has to close one.
  std::vector<Old> replaced_;
};

// The disk works while the file is made, so that little is left for the last sync.
rocksdb::EnvOptions WrittenBehind() {
  rocksdb::EnvOptions options;
  options.bytes_per_sync = 8 << 20;
  options.allow_fallocate = false;
  return options;
}

// A database of its own, filled with tables of the usual size. They go straight to the last level,
// so neither the new content nor the old is ever rewritten on its account.
class RocksReplacement final : public Replacement {
 public:
  explicit RocksReplacement(std::shared_ptr<Databases> databases)
      : databases_(std::move(databases)), folder_(databases_->NewFolder()) {}
  RocksReplacement(const RocksReplacement&) = delete;
  RocksReplacement& operator=(const RocksReplacement&) = delete;
  ~RocksReplacement() override {
    table_.reset();
    database_.reset();
    SystemDisk().Remove(folder_).IgnoreError();
    databases_->transient_bytes -= bytes_;
  }

  absl::Status Open() {
    QUORATE_ASSIGN_OR_RETURN(
        database_,
        Database::Open(databases_->space(), Reserve::Need::kDeferrable, folder_, /*create=*/true));
    return absl::OkStatus();
  }

  absl::Status Add(std::string_view key, std::string_view value) override {
    if (!table_) {
      if (bytes_ > 0 && key <= last_key_) {
        return absl::InternalError("a replacement's keys must ascend");
      }
      // The member answers from the file as soon as it is installed.
      table_.emplace(WrittenBehind(), database_->db->GetOptions(), nullptr,
                     /*invalidate_page_cache=*/false);
      QUORATE_RETURN_IF_ERROR(Convert(table_->Open(TablePath())));
    }
    QUORATE_RETURN_IF_ERROR(Convert(table_->Put(key, value)));
    bytes_ += key.size() + value.size();
    databases_->transient_bytes += key.size() + value.size();
    if (table_->FileSize() < TableBytes(databases_->space().quota_bytes)) return absl::OkStatus();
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
    QUORATE_RETURN_IF_ERROR(databases_->Install(folder_));
    databases_->transient_bytes -= std::exchange(bytes_, 0);
    return absl::OkStatus();
  }

 private:
  std::string TablePath() const { return JoinPath(folder_, "table"); }

  absl::Status EndTable() {
    QUORATE_RETURN_IF_ERROR(Convert(table_->Finish()));
    table_.reset();
    rocksdb::IngestExternalFileOptions options;
    options.move_files = true;
    options.write_global_seqno = false;
    QUORATE_RETURN_IF_ERROR(Convert(database_->db->IngestExternalFile({TablePath()}, options)));
    // RocksDB may leave this second name of the file, and the next table would overwrite it.
    return SystemDisk().Remove(TablePath());
  }

  const std::shared_ptr<Databases> databases_;
  const std::string folder_;
  std::shared_ptr<Database> database_;
  std::optional<rocksdb::SstFileWriter> table_;
  // Of the tables that are ended.
  std::string last_key_;
  uint64_t bytes_ = 0;
};

// Keys that cut the last level into pieces of a few tables, and then an empty one for the rest.
// Asked to rewrite all, RocksDB takes the whole level at once if the level above it is sparse.
std::vector<std::string> EndsOfPieces(rocksdb::DB& db) {
  constexpr size_t kTablesPerPiece = 3;
  rocksdb::ColumnFamilyMetaData family;
  db.GetColumnFamilyMetaData(&family);
  const std::vector<rocksdb::SstFileMetaData>& tables = family.levels.back().files;
  std::vector<std::string> ends;
  for (size_t count = kTablesPerPiece; count < tables.size(); count += kTablesPerPiece) {
    ends.push_back(tables[count - 1].largestkey);
  }
  ends.emplace_back();
  return ends;
}

class RocksEngine final : public Engine {
 public:
  explicit RocksEngine(std::shared_ptr<Databases> databases)
      : databases_(std::move(databases)),
        check_every_bytes_(WriteBufferBytes(databases_->space().quota_bytes) / 8) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    return engine::Get(*databases_->Current()->db, *damage_, {}, key, value);
  }

  absl::Status Scan(std::string_view start, Visitor visit) const override {
    return engine::Scan(*databases_->Current()->db, *damage_, {}, start, visit);
  }

  absl::Status Scrub(ReadThrottle throttle) const override {
    const std::shared_ptr<Database> database = databases_->Current();
    // Once it is replaced, the scrub must let go of its room, and its files' names mean others.
    const auto while_current = [&](uint64_t bytes) {
      return database->files->retired() ? absl::CancelledError("replaced") : throttle(bytes);
    };
    const absl::Status found = ScrubRocksFiles(*database->db, while_current);
    return database->files->retired() ? absl::OkStatus() : found;
  }

  absl::Status Write(const Batch& batch) override {
    QUORATE_RETURN_IF_ERROR(damage_->Check());
    rocksdb::WriteBatch encoded;
    for (const auto& [key, value] : batch) {
      QUORATE_RETURN_IF_ERROR(Convert(value ? encoded.Put(key, *value) : encoded.Delete(key)));
    }
    unchecked_bytes_ += encoded.GetDataSize();
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    return Convert(databases_->Current()->db->Write(options, &encoded));
  }

  bool CanWrite() const override {
    if (unchecked_bytes_ < check_every_bytes_) return true;
    if (IsBehind(*databases_->Current())) return false;
    unchecked_bytes_ = 0;
    return true;
  }

  absl::Status Flush() override {
    const std::shared_ptr<Database> database = databases_->Current();
    return databases_->Outcome(*database, database->db->Flush({}));
  }

  std::shared_ptr<const Reader> View() const override {
    return std::make_shared<RocksView>(databases_->Current(), damage_);
  }

  absl::StatusOr<std::unique_ptr<Replacement>> Replace() override {
    databases_->FreeReplaced();
    auto replacement = std::make_unique<RocksReplacement>(databases_);
    QUORATE_RETURN_IF_ERROR(replacement->Open());
    return replacement;
  }

  absl::Status Reclaim() override {
    rocksdb::CompactRangeOptions options;
    options.exclusive_manual_compaction = false;
    options.canceled = &reclaiming_stopped_;
    options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
    const std::shared_ptr<Database> database = databases_->Current();
    rocksdb::Status status;
    std::string first;
    for (const std::string& last : EndsOfPieces(*database->db)) {
      const rocksdb::Slice begin = first;
      const rocksdb::Slice end = last;
      status = database->db->CompactRange(options, &begin, last.empty() ? nullptr : &end);
      if (!status.ok()) break;
      first = last + '\0';
    }
    return status.IsIncomplete() ? absl::OkStatus() : databases_->Outcome(*database, status);
  }

  void StopReclaiming() override { reclaiming_stopped_ = true; }

  uint64_t SizeBytes() const override {
    const std::shared_ptr<Database> database = databases_->Current();
    return database->Number(rocksdb::DB::Properties::kLiveSstFilesSize) +
           database->Number(rocksdb::DB::Properties::kCurSizeAllMemTables);
  }

  uint64_t TransientBytes() const override {
    return databases_->transient_bytes + databases_->Current()->files->compacting_bytes();
  }

  void FreeReplaced() override { databases_->FreeReplaced(); }

 private:
  bool IsBehind(const Database& database) const {
    // Nothing will catch up, and the next write reports why.
    if (database.files->failed()) return false;
    if (database.Number(rocksdb::DB::Properties::kNumImmutableMemTable) >= 2) return true;
    // Only deletes can make the room that the compaction lacks.
    if (database.files->starved()) return false;
    std::string files;
    return database.db->GetProperty(rocksdb::DB::Properties::kNumFilesAtLevelPrefix + "0",
                                    &files) &&
           std::stoi(files) >= kMostLevel0Files;
  }

  const std::shared_ptr<Databases> databases_;
  const std::shared_ptr<Damage> damage_ = std::make_shared<Damage>();
  std::atomic<bool> reclaiming_stopped_ = false;
  const uint64_t check_every_bytes_;
  // Written since the disk was last seen to keep up.
  mutable uint64_t unchecked_bytes_ = 0;
};

}  // namespace

uint64_t WriteBufferBytes(int64_t quota_bytes) { return ShareOfQuota(quota_bytes, 32, 32 << 20); }

absl::StatusOr<std::unique_ptr<Engine>> OpenRocksEngine(const std::string& directory, bool create) {
  return OpenRocksEngineWithin({}, directory, create);
}

absl::StatusOr<std::unique_ptr<Engine>> OpenRocksEngineWithin(const RocksSpace& space,
                                                              const std::string& directory,
                                                              bool create) {
  Disk& disk = SystemDisk();
  QUORATE_RETURN_IF_ERROR(ResumeTakeover(disk, directory));
  if (!create && rocksdb::Env::Default()->FileExists(directory + "/CURRENT").IsNotFound()) {
    return absl::DataLossError(fmt::format("the state database is missing from {}", directory));
  }
  QUORATE_ASSIGN_OR_RETURN(auto database,
                           Database::Open(space, Reserve::Need::kVital, directory, create));

  // A crash may have left a replacement half built.
  const std::string incoming = JoinPath(directory, kIncomingFolder);
  for (const std::string& name : disk.List(incoming).value_or(std::vector<std::string>())) {
    QUORATE_RETURN_IF_ERROR(disk.Remove(JoinPath(incoming, name)));
  }
  QUORATE_RETURN_IF_ERROR(Convert(database->env->CreateDirIfMissing(incoming)));
  return std::make_unique<RocksEngine>(
      std::make_shared<Databases>(space, directory, std::move(database)));
}

}  // namespace quorate::engine

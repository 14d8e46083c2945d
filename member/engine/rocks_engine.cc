#include "member/engine/rocks_engine.h"

#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "member/common/base/disk.h"
#include "member/common/base/log.h"
#include "member/engine/rocks_bulk.h"
#include "member/engine/rocks_database.h"
#include "member/engine/rocks_replacement.h"
#include "member/engine/rocks_scrub.h"
#include "member/engine/rocks_transfer.h"
#include "member/engine/takeover.h"

namespace quorate::engine {
namespace {

// An iterator keeps all the files that were live when it was made, so a long scan takes new ones.
constexpr uint64_t kBytesPerIterator = 8 << 20;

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
  return status.IsNotFound() ? absl::NotFoundError("no such record")
                             : damage.Note(FromRocks(status));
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
  return damage.Note(FromRocks(cursor->status()));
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

class RocksEngine final : public Engine {
 public:
  explicit RocksEngine(std::shared_ptr<Databases> databases)
      : databases_(std::move(databases)),
        check_every_bytes_(WriteBufferWithin(databases_->space()) / 8) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    return engine::Get(*databases_->Current()->db, *damage_, {}, key, value);
  }

  absl::Status Scan(std::string_view start, Visitor visit) const override {
    return engine::Scan(*databases_->Current()->db, *damage_, {}, start, visit);
  }

  absl::Status Scrub(ReadThrottle throttle) const override {
    const std::shared_ptr<Database> database = databases_->Current();
    // Stop if the database is replaced: its space must be freed, and its file names are reused.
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
      QUORATE_RETURN_IF_ERROR(FromRocks(value ? encoded.Put(key, *value) : encoded.Delete(key)));
    }
    unchecked_bytes_ += encoded.GetDataSize();
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    const std::shared_ptr<Database> database = databases_->Current();
    database->rewriter->NoteWrite(encoded.GetDataSize());
    return FromRocks(database->db->Write(options, &encoded));
  }

  bool CanWrite() const override {
    if (databases_->ingesting) return false;
    if (unchecked_bytes_ < check_every_bytes_) return true;
    if (IsBehind(*databases_->Current())) return false;
    unchecked_bytes_ = 0;
    return true;
  }

  absl::Status Flush() override {
    const std::shared_ptr<Database> database = databases_->Current();
    return databases_->StatusUnlessReplaced(*database, database->db->Flush({}));
  }

  std::shared_ptr<const Reader> View() const override {
    return std::make_shared<RocksView>(databases_->Current(), damage_);
  }

  absl::StatusOr<std::unique_ptr<Replacement>> Replace() override {
    databases_->FreeReplaced();
    return BeginReplacement(databases_);
  }

  uint32_t FileFormat() const override { return RocksFileFormat(); }
  absl::StatusOr<std::unique_ptr<PinnedFiles>> PinFiles() override {
    QUORATE_RETURN_IF_ERROR(damage_->Check());
    return PinRocksFiles(databases_);
  }
  absl::StatusOr<std::unique_ptr<Replacement>> ReplaceWithFiles() override {
    databases_->FreeReplaced();
    return ReceiveRocksFiles(databases_);
  }

  absl::StatusOr<std::unique_ptr<BulkLoad>> BeginBulkLoad() override {
    return BeginRocksBulkLoad(databases_);
  }

  absl::Status DropBulkExcept(std::string_view kept) override {
    return DropRocksBulkExcept(*databases_, kept);
  }

  absl::Status Reclaim() override { return ReclaimNow(/*all_tables=*/true); }
  absl::Status ReclaimGarbage() override { return ReclaimNow(/*all_tables=*/false); }

  void ReclaimInBackground(uint64_t down_to) override {
    databases_->Current()->rewriter->ReclaimInBackground(down_to);
  }

  void StopReclaiming() override { reclaiming_stopped_ = true; }

  uint64_t SizeBytes() const override {
    const std::shared_ptr<Database> database = databases_->Current();
    return database->rewriter->stored_bytes() +
           database->Number(rocksdb::DB::Properties::kCurSizeAllMemTables);
  }

  uint64_t DiskBytes() const override {
    return databases_->Current()->Number(rocksdb::DB::Properties::kLiveSstFilesSize);
  }

  uint64_t TransientBytes() const override {
    return databases_->transient_bytes + databases_->Current()->files->compacting_bytes();
  }

  void FreeReplaced() override { databases_->FreeReplaced(); }

 private:
  absl::Status ReclaimNow(bool all_tables) {
    const std::shared_ptr<Database> database = databases_->Current();
    return databases_->StatusUnlessReplaced(
        *database, database->rewriter->Reclaim(all_tables, reclaiming_stopped_));
  }

  bool IsBehind(const Database& database) const {
    // Nothing will catch up, and the next write reports why.
    if (database.files->failed()) return false;
    if (database.Number(rocksdb::DB::Properties::kNumImmutableMemTable) >= 2) return true;
    // Only deletes can make the room that the compaction lacks.
    if (database.files->starved()) return false;
    std::string files;
    return database.db->GetProperty(rocksdb::DB::Properties::kNumFilesAtLevelPrefix + "0",
                                    &files) &&
           std::stoi(files) >= kMaxLevel0Files;
  }

  const std::shared_ptr<Databases> databases_;
  const std::shared_ptr<Damage> damage_ = std::make_shared<Damage>();
  std::atomic<bool> reclaiming_stopped_ = false;
  const uint64_t check_every_bytes_;
  // Written since the disk was last seen to keep up.
  mutable uint64_t unchecked_bytes_ = 0;
};

}  // namespace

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
  QUORATE_RETURN_IF_ERROR(FromRocks(database->env->CreateDirIfMissing(incoming)));
  return std::make_unique<RocksEngine>(
      std::make_shared<Databases>(space, directory, std::move(database)));
}

}  // namespace quorate::engine

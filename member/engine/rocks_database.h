// How RocksDB is set up and opened. Only the engine includes this.
#pragma once

#include <rocksdb/db.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "member/engine/rocks_engine.h"
#include "member/engine/rocks_files.h"
#include "member/engine/rocks_rewriter.h"

namespace quorate::engine {

// A merge of level 0 rewrites all of that level at once, and a few write buffers' worth below it.
constexpr int kMaxLevel0Files = kBuffersPerRewrite - 4;
// zstd would save a quarter more, but a list would then cost about twice the CPU.
constexpr rocksdb::CompressionType kCodec = rocksdb::kLZ4Compression;

absl::Status FromRocks(const rocksdb::Status& status);
uint64_t WriteBufferWithin(const RocksSpace& space);
uint64_t TableBytes(int64_t quota_bytes);

// One open database. The engine has a new one after each replacement.
struct Database {
  static absl::StatusOr<std::shared_ptr<Database>> Open(const RocksSpace& space, Reserve::Need need,
                                                        const std::string& directory, bool create);

  ~Database();

  uint64_t Number(const std::string& property) const;

  std::shared_ptr<RocksFiles> files;
  std::unique_ptr<rocksdb::Env> env;
  std::unique_ptr<rocksdb::DB> db;
  std::shared_ptr<RocksRewriter> rewriter;
};

// The databases of one directory: the current database, and replaced databases that views may still
// read. Any thread may use it.
class Databases {
 public:
  Databases(const RocksSpace& space, std::string directory, std::shared_ptr<Database> first)
      : space_(space), directory_(std::move(directory)), current_(std::move(first)) {}

  const RocksSpace& space() const { return space_; }

  std::shared_ptr<Database> Current() const;

  std::string NewFolder();

  // The old database keeps its files open, so it can be read although they are deleted.
  absl::Status Install(const std::string& built);

  // Work on a database fails once the database is replaced. That failure is ignored if the new
  // database was installed successfully.
  absl::Status StatusUnlessReplaced(const Database& database, const rocksdb::Status& status);

  void FreeReplaced();

  // The size of the replacements being built, and of the replaced databases.
  std::atomic<uint64_t> transient_bytes = 0;
  // While RocksDB adds a table file, it makes writes wait for the disk.
  std::atomic<bool> ingesting = false;

 private:
  struct Old {
    std::shared_ptr<Database> database;
    uint64_t bytes;
  };

  std::optional<Old> TakeUnused();

  const RocksSpace space_;
  const std::string directory_;
  std::atomic<uint64_t> folders_ = 0;

  std::mutex installing_;
  absl::Status installed_;

  // Never held during disk I/O.
  mutable std::mutex mutex_;
  std::shared_ptr<Database> current_;
  // Kept here so that the event loop, where most views end, never has to close a database.
  std::vector<Old> replaced_;
};

}  // namespace quorate::engine

#include "member/engine/rocks_reader.h"

#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <filesystem>

#include "member/common/base/disk.h"
#include "member/engine/rocks_database.h"
#include "member/engine/takeover.h"

namespace quorate::engine {
namespace {

// Finds each file in its current folder, if a crash has interrupted a takeover (takeover.h).
class UnmovedFiles final : public rocksdb::FileSystemWrapper {
 public:
  using IOStatus = rocksdb::IOStatus;
  using Debug = rocksdb::IODebugContext;

  UnmovedFiles() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "UnmovedFiles"; }

  IOStatus NewSequentialFile(const std::string& path, const rocksdb::FileOptions& options,
                             std::unique_ptr<rocksdb::FSSequentialFile>* file,
                             Debug* debug) override {
    return target()->NewSequentialFile(Locate(path), options, file, debug);
  }
  IOStatus NewRandomAccessFile(const std::string& path, const rocksdb::FileOptions& options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                               Debug* debug) override {
    return target()->NewRandomAccessFile(Locate(path), options, file, debug);
  }
  IOStatus FileExists(const std::string& path, const rocksdb::IOOptions& options,
                      Debug* debug) override {
    return target()->FileExists(Locate(path), options, debug);
  }
  IOStatus GetFileSize(const std::string& path, const rocksdb::IOOptions& options, uint64_t* size,
                       Debug* debug) override {
    return target()->GetFileSize(Locate(path), options, size, debug);
  }

 private:
  static std::string Locate(const std::filesystem::path& path) {
    std::error_code ignored;
    const std::filesystem::path installed = path.parent_path() / kInstalledFolder;
    if (std::filesystem::exists(installed, ignored)) return installed / path.filename();
    const std::filesystem::path moving = path.parent_path() / kMovingFolder / path.filename();
    return std::filesystem::exists(moving, ignored) ? moving : path;
  }
};

class ReadOnlyDatabase final : public Reader {
 public:
  absl::Status Open(const std::string& directory, int max_open_files) {
    if (env_->FileExists(JoinPath(directory, "CURRENT")).IsNotFound()) {
      return absl::DataLossError(fmt::format("the state database is missing from {}", directory));
    }
    rocksdb::Options options;
    options.env = env_.get();
    options.max_open_files = max_open_files;
    options.max_file_opening_threads = 1;
    rocksdb::DB* opened = nullptr;
    QUORATE_RETURN_IF_ERROR(FromRocks(rocksdb::DB::OpenForReadOnly(options, directory, &opened)));
    db_.reset(opened);
    return absl::OkStatus();
  }

  absl::Status Get(std::string_view key, std::string& value) const override {
    const rocksdb::Status status = db_->Get({}, key, &value);
    return status.IsNotFound() ? absl::NotFoundError("no such record") : FromRocks(status);
  }

  absl::Status Scan(std::string_view start, Visitor visit) const override {
    const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator({}));
    for (cursor->Seek(start); cursor->Valid(); cursor->Next()) {
      if (!visit(cursor->key().ToStringView(), cursor->value().ToStringView())) break;
    }
    return FromRocks(cursor->status());
  }

 private:
  const std::unique_ptr<rocksdb::Env> env_ =
      rocksdb::NewCompositeEnv(std::make_shared<UnmovedFiles>());
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Reader>> ReadRocksDatabase(const std::string& directory,
                                                                int max_open_files) {
  auto database = std::make_shared<ReadOnlyDatabase>();
  QUORATE_RETURN_IF_ERROR(database->Open(directory, max_open_files));
  return database;
}

}  // namespace quorate::engine

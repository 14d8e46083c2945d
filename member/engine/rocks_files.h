// The file system under one RocksDB database. Only the engine includes this.
#pragma once

#include <rocksdb/file_system.h>
#include <rocksdb/listener.h>

#include <atomic>
#include <memory>
#include <shared_mutex>
#include <string>

#include "member/common/base/reserve.h"

namespace quorate::engine {

// The machine's file system, with three differences.
//
// Reads of tables honour WithoutWaiting.
//
// A full disk never leaves the database read-only. Flushes and the manifest use the reserve, and
// then wait. A compaction that runs out of space fails, which deletes its output, and can be tried
// again.
//
// It can be retired. The database then keeps reading the files that it has open, but can access no
// path, so another database can take over its directory.
class RocksFiles final : public rocksdb::FileSystemWrapper {
 public:
  // `reserve` may be null. `need` applies to all writes except those of compactions.
  RocksFiles(Reserve* reserve, Reserve::Need need);

  // The database must have it among its listeners, and must end before this object.
  std::shared_ptr<rocksdb::EventListener> MakeListener();

  void Retire();
  bool retired() const { return retired_; }
  // Call it after each compaction. Only one may run at a time.
  void OnRewriteEnded(const rocksdb::Status& status);
  // What the running compaction has written.
  uint64_t compacting_bytes() const { return compacting_bytes_; }
  // Whether the last compaction found no room.
  bool starved() const { return starved_; }
  // Whether an error has ended all background work.
  bool failed() const { return failed_; }

  using IOStatus = rocksdb::IOStatus;
  using IOOptions = rocksdb::IOOptions;
  using Debug = rocksdb::IODebugContext;

  const char* Name() const override { return "RocksFiles"; }
  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, Debug* debug) override;
  IOStatus NewRandomAccessFile(const std::string& path, const rocksdb::FileOptions& options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                               Debug* debug) override;
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      Debug* debug) override;
  IOStatus LinkFile(const std::string& from, const std::string& to, const IOOptions& options,
                    Debug* debug) override;
  IOStatus ReopenWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                              std::unique_ptr<rocksdb::FSWritableFile>* file,
                              Debug* debug) override;
  IOStatus DeleteFile(const std::string& path, const IOOptions& options, Debug* debug) override;
  IOStatus LockFile(const std::string& path, const IOOptions& options, rocksdb::FileLock** lock,
                    Debug* debug) override;
  IOStatus UnlockFile(rocksdb::FileLock* lock, const IOOptions& options, Debug* debug) override;

 private:
  class Output;
  class Listener;

  IOStatus AtPath(absl::FunctionRef<IOStatus()> act);
  IOStatus WithRoom(Reserve::Need need, uint64_t bytes, absl::FunctionRef<IOStatus()> write);

  Reserve* const reserve_;
  const Reserve::Need need_;
  // Each use of a path holds it shared, so that no use is in progress once Retire has returned.
  std::shared_mutex paths_;
  rocksdb::FileLock* lock_ = nullptr;
  std::atomic<bool> retired_ = false;
  std::atomic<bool> starved_ = false;
  std::atomic<bool> failed_ = false;
  std::atomic<uint64_t> compacting_bytes_ = 0;
};

}  // namespace quorate::engine

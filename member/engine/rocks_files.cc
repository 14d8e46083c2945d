#include "member/engine/rocks_files.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <utility>

#include "member/engine/without_waiting.h"

namespace quorate::engine {
namespace {

// RocksDB tells its listeners of a table on the thread that then opens and writes it.
thread_local bool next_file_is_compacted = false;

rocksdb::IOStatus Replaced() { return rocksdb::IOStatus::IOError("the database was replaced"); }

// A table that honours WithoutWaiting. RocksDB does not give out its own descriptor.
class TableFile final : public rocksdb::FSRandomAccessFileOwnerWrapper {
 public:
  TableFile(std::unique_ptr<rocksdb::FSRandomAccessFile> file, const std::string& path,
            uint64_t bytes)
      : FSRandomAccessFileOwnerWrapper(std::move(file)),
        path_(path),
        bytes_(bytes),
        descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}
  ~TableFile() override { close(descriptor_); }

  rocksdb::IOStatus Read(uint64_t offset, size_t count, const rocksdb::IOOptions& options,
                         rocksdb::Slice* result, char* scratch,
                         rocksdb::IODebugContext* debug) const override {
    if (WithoutWaiting* const scope = WithoutWaiting::Current()) {
      const iovec into{scratch, count};
      const ssize_t got = preadv2(descriptor_, &into, 1, static_cast<off_t>(offset), RWF_NOWAIT);
      if (std::cmp_equal(got, count)) {
        *result = {scratch, count};
        return rocksdb::IOStatus::OK();
      }
      // Any other error means that the file system cannot tell, as tmpfs cannot.
      if (got >= 0 || errno == EAGAIN) {
        scope->NoteMiss();
        return rocksdb::IOStatus::IOError("the bytes are not in memory");
      }
    }
    rocksdb::IOStatus read = target()->Read(offset, count, options, result, scratch, debug);
    // RocksDB's buffer for reading ahead would fail an assertion.
    if (read.ok() && offset + result->size() < std::min(offset + count, bytes_)) {
      return rocksdb::IOStatus::Corruption(path_ + " was truncated");
    }
    return read;
  }

  // RocksDB then reads ahead into a buffer of its own, and a scan needs no system call for each
  // block.
  rocksdb::IOStatus Prefetch(uint64_t /*offset*/, size_t /*count*/, const rocksdb::IOOptions&,
                             rocksdb::IODebugContext*) override {
    return rocksdb::IOStatus::NotSupported();
  }

 private:
  const std::string path_;
  const uint64_t bytes_;
  const int descriptor_;
};

}  // namespace

class RocksFiles::Output final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  Output(std::unique_ptr<rocksdb::FSWritableFile> file, RocksFiles& files, bool compacted)
      : FSWritableFileOwnerWrapper(std::move(file)), files_(files), compacted_(compacted) {}

  // Writes at an explicit offset, because an append that failed halfway could not be repeated.
  IOStatus Append(const rocksdb::Slice& bytes, const IOOptions& options, Debug* debug) override {
    const Reserve::Need need = compacted_ ? Reserve::Need::kDeferrable : files_.need_;
    IOStatus written = files_.WithRoom(need, bytes.size(), [&] {
      return files_.retired_ ? Replaced() : PositionedAppend(bytes, size_, options, debug);
    });
    if (!written.ok()) return written;
    size_ += bytes.size();
    if (compacted_) files_.compacting_bytes_ += bytes.size();
    return written;
  }

  IOStatus Append(const rocksdb::Slice& bytes, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*info*/, Debug* debug) override {
    return Append(bytes, options, debug);
  }

 private:
  RocksFiles& files_;
  const bool compacted_;
  uint64_t size_ = 0;
};

class RocksFiles::Listener final : public rocksdb::EventListener {
 public:
  explicit Listener(RocksFiles& files) : files_(files) {}

  void OnTableFileCreationStarted(const rocksdb::TableFileCreationBriefInfo& table) override {
    next_file_is_compacted = table.reason == rocksdb::TableFileCreationReason::kCompaction;
  }

  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override {
    if (reason == rocksdb::BackgroundErrorReason::kCompaction && error->IsNoSpace()) {
      *error = rocksdb::Status::OK();
    } else {
      files_.failed_ = true;
    }
  }

 private:
  RocksFiles& files_;
};

RocksFiles::RocksFiles(Reserve* reserve, Reserve::Need need)
    : FileSystemWrapper(rocksdb::FileSystem::Default()), reserve_(reserve), need_(need) {}

std::shared_ptr<rocksdb::EventListener> RocksFiles::MakeListener() {
  return std::make_shared<Listener>(*this);
}

void RocksFiles::OnRewriteEnded(const rocksdb::Status& status) {
  compacting_bytes_ = 0;
  starved_ = status.IsNoSpace();
}

void RocksFiles::Retire() {
  const std::lock_guard lock(paths_);
  retired_ = true;
  if (lock_ == nullptr) return;
  target()->UnlockFile(std::exchange(lock_, nullptr), {}, nullptr).PermitUncheckedError();
}

rocksdb::IOStatus RocksFiles::AtPath(absl::FunctionRef<IOStatus()> act) {
  const std::shared_lock lock(paths_);
  return retired_ ? Replaced() : act();
}

rocksdb::IOStatus RocksFiles::WithRoom(Reserve::Need need, uint64_t bytes,
                                       absl::FunctionRef<IOStatus()> write) {
  if (reserve_ == nullptr) return write();
  IOStatus last;
  const auto attempt = [&] {
    last = write();
    return last.IsNoSpace() ? absl::ResourceExhaustedError(last.ToString().append(kMakeRoom))
                            : absl::OkStatus();
  };
  reserve_->Write(need, bytes, attempt).IgnoreError();
  return last;
}

rocksdb::IOStatus RocksFiles::NewWritableFile(const std::string& path,
                                              const rocksdb::FileOptions& options,
                                              std::unique_ptr<rocksdb::FSWritableFile>* file,
                                              Debug* debug) {
  const bool compacted = std::exchange(next_file_is_compacted, false);
  std::unique_ptr<rocksdb::FSWritableFile> opened;
  IOStatus status = WithRoom(compacted ? Reserve::Need::kDeferrable : need_, 0, [&] {
    return AtPath([&] { return target()->NewWritableFile(path, options, &opened, debug); });
  });
  if (status.ok()) *file = std::make_unique<Output>(std::move(opened), *this, compacted);
  return status;
}

rocksdb::IOStatus RocksFiles::NewRandomAccessFile(
    const std::string& path, const rocksdb::FileOptions& options,
    std::unique_ptr<rocksdb::FSRandomAccessFile>* file, Debug* debug) {
  return AtPath([&] {
    IOStatus opened = target()->NewRandomAccessFile(path, options, file, debug);
    uint64_t bytes = 0;
    if (opened.ok()) opened = target()->GetFileSize(path, {}, &bytes, debug);
    if (opened.ok()) *file = std::make_unique<TableFile>(std::move(*file), path, bytes);
    return opened;
  });
}

rocksdb::IOStatus RocksFiles::RenameFile(const std::string& from, const std::string& to,
                                         const IOOptions& options, Debug* debug) {
  return WithRoom(need_, 0, [&] {
    return AtPath([&] { return target()->RenameFile(from, to, options, debug); });
  });
}

rocksdb::IOStatus RocksFiles::LinkFile(const std::string& from, const std::string& to,
                                       const IOOptions& options, Debug* debug) {
  return AtPath([&] { return target()->LinkFile(from, to, options, debug); });
}

rocksdb::IOStatus RocksFiles::ReopenWritableFile(const std::string& path,
                                                 const rocksdb::FileOptions& options,
                                                 std::unique_ptr<rocksdb::FSWritableFile>* file,
                                                 Debug* debug) {
  return AtPath([&] { return target()->ReopenWritableFile(path, options, file, debug); });
}

rocksdb::IOStatus RocksFiles::DeleteFile(const std::string& path, const IOOptions& options,
                                         Debug* debug) {
  return AtPath([&] {
    uint64_t bytes = 0;
    target()->GetFileSize(path, options, &bytes, debug).PermitUncheckedError();
    IOStatus deleted = target()->DeleteFile(path, options, debug);
    if (deleted.ok() && reserve_ != nullptr) reserve_->Regain(bytes);
    return deleted;
  });
}

rocksdb::IOStatus RocksFiles::LockFile(const std::string& path, const IOOptions& options,
                                       rocksdb::FileLock** lock, Debug* debug) {
  IOStatus locked = target()->LockFile(path, options, lock, debug);
  if (locked.ok()) lock_ = *lock;
  return locked;
}

rocksdb::IOStatus RocksFiles::UnlockFile(rocksdb::FileLock* /*lock*/, const IOOptions& options,
                                         Debug* debug) {
  if (lock_ == nullptr) return IOStatus::OK();
  return target()->UnlockFile(std::exchange(lock_, nullptr), options, debug);
}

}  // namespace quorate::engine

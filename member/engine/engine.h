// An ordered map from bytes to bytes, which is all that the state machine needs of storage.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"

namespace quorate::engine {

struct Mutation {
  std::string key;
  // Unset deletes the key.
  std::optional<std::string> value;
};
using Batch = std::vector<Mutation>;

// Any thread may read. A read that meets damage fails with DataLoss; it never gives wrong bytes.
class Reader {
 public:
  // Returns whether to go on. The bytes are valid during the call only.
  using Visitor = absl::FunctionRef<bool(std::string_view key, std::string_view value)>;

  virtual ~Reader() = default;
  // Fails with NotFound if there is no such key.
  virtual absl::Status Get(std::string_view key, std::string& value) const = 0;
  // Visits the keys from `start` on, in order.
  virtual absl::Status Scan(std::string_view start, Visitor visit) const = 0;
};

// New content for an engine, built next to the old content. Destroying it before Install abandons
// it.
class Replacement {
 public:
  virtual ~Replacement() = default;
  // Keys must ascend.
  virtual absl::Status Add(std::string_view key, std::string_view value) = 0;
  // Completes the content. This call and Add can fail with ResourceExhausted if the disk is full,
  // which does not harm the engine. Install calls it if nobody has.
  virtual absl::Status Finish() { return absl::OkStatus(); }
  // Durably makes this the engine's whole content; a crash leaves the old or the new. It blocks,
  // and the engine must not be written meanwhile.
  virtual absl::Status Install() = 0;
};

// The keys from this one on are never written in a batch, only in bulk.
inline constexpr std::string_view kFirstBulkKey = "x";

// Whether Engine::DropBulkExcept(kept) deletes `key`.
inline bool IsDroppedBulk(std::string_view key, std::string_view kept) {
  return key >= kFirstBulkKey && (kept.empty() || !key.starts_with(kept));
}

// Records that join an engine all at once, and cost it no rewriting. Any one thread may use it.
// Destroying it before Finish abandons it, and so does a replacement of the engine's content.
class BulkLoad {
 public:
  virtual ~BulkLoad() = default;

  // Keys must ascend, and the engine must have no key between the first and the last.
  virtual absl::Status Add(std::string_view key, std::string_view value) = 0;
  // Makes every earlier batch durable, and then durably adds the records. This call and Add can
  // fail with ResourceExhausted if the disk is full, which does not harm the engine.
  virtual absl::Status Finish() = 0;
};

struct FilePiece {
  std::string name;
  std::string bytes;
};

// A consistent set of an engine's files, which stay as they are whatever the engine does. They are
// read as one stream. Every call blocks, and so does the destructor. Use it from one thread.
class PinnedFiles {
 public:
  virtual ~PinnedFiles() = default;
  // Reads a record from the files. Call it before Release.
  virtual absl::Status Get(std::string_view key, std::string& value) const = 0;
  virtual uint64_t TotalBytes() const = 0;
  // The next `bytes` of the stream, or all that is left of it.
  virtual absl::StatusOr<std::vector<FilePiece>> Read(uint64_t bytes) = 0;
  virtual bool AtEnd() const = 0;
  // Gives up the files that end before `offset` of the stream. Returns the size of the remaining
  // files that the engine no longer uses. Until the next call, that counts in TransientBytes.
  virtual uint64_t Release(uint64_t offset) = 0;
  // Checks the checksums of the files that were read and not released. Damage is DataLoss.
  virtual absl::Status Verify() const = 0;
};

// No key may begin with the byte 0xff.
class Engine : public Reader {
 public:
  // Applies all of `batch` or none. A crash loses the latest batches, back to the last Flush.
  // It never waits for the disk.
  virtual absl::Status Write(const Batch& batch) = 0;
  // False while the disk is behind with earlier writes, so that more writes would only pile up in
  // memory. It is cheap and never waits. Only the thread that writes may call it.
  virtual bool CanWrite() const { return true; }
  // Makes every earlier batch durable. It blocks, and any thread may call it.
  virtual absl::Status Flush() = 0;
  // The content as it is now, whatever is written or installed later.
  virtual std::shared_ptr<const Reader> View() const = 0;
  virtual absl::StatusOr<std::unique_ptr<Replacement>> Replace() = 0;

  // These two block, and any thread may call them.
  virtual absl::StatusOr<std::unique_ptr<BulkLoad>> BeginBulkLoad() = 0;
  // Deletes the bulk loads whose keys do not start with `kept`, or all if that is empty. It makes
  // every earlier batch durable first. Views lose those records too.
  virtual absl::Status DropBulkExcept(std::string_view kept) = 0;

  // An engine can open the files of any engine whose format is no higher. Zero if it has no files.
  virtual uint32_t FileFormat() const { return 0; }
  // Pins the files, which hold at least the batches before the last Flush. It blocks, and any
  // thread may call it, though not during an Install.
  virtual absl::StatusOr<std::unique_ptr<PinnedFiles>> PinFiles() { return NoFiles(); }
  // Like Replace, but Add takes the name and bytes of each FilePiece of another engine, in order.
  // Add and Finish fail if the files are damaged or cannot be opened, which does not harm the
  // engine.
  virtual absl::StatusOr<std::unique_ptr<Replacement>> ReplaceWithFiles() { return NoFiles(); }
  // Frees the disk space of deleted records. It blocks the calling thread for a long time, but no
  // other. It works in pieces, and stops safely with ResourceExhausted if a piece does not fit.
  virtual absl::Status Reclaim() = 0;
  // Like Reclaim, but passes over the files that hold no deleted records.
  virtual absl::Status ReclaimGarbage() { return Reclaim(); }
  // Begins to free deleted records, where that costs least, until SizeBytes is at most `down_to`
  // plus what is written meanwhile. The work yields to writes. This call never waits.
  virtual void ReclaimInBackground(uint64_t /*down_to*/) {}
  // Cuts short any Reclaim, now or later, so that the process can end.
  virtual void StopReclaiming() = 0;
  // Roughly the size of the records without compression, with those that are deleted and not yet
  // freed.
  virtual uint64_t SizeBytes() const = 0;
  // What the content takes on disk.
  virtual uint64_t DiskBytes() const { return SizeBytes(); }
  // The temporary space on top of DiskBytes: the output of rewrites in progress, and content that
  // was replaced and is not yet freed.
  virtual uint64_t TransientBytes() const { return 0; }
  // Frees replaced content that no view reads any more. It blocks, and any thread may call it.
  virtual void FreeReplaced() {}
  // Reads the engine's files, if it has any, from the disk and past all caches. Damage is DataLoss.
  // It blocks, and any thread may call it. `throttle` is as for an UncachedFile.
  virtual absl::Status Scrub(absl::FunctionRef<absl::Status(uint64_t)> /*throttle*/) const {
    return absl::OkStatus();
  }

 private:
  static absl::Status NoFiles() { return absl::UnimplementedError("the engine has no files"); }
};

}  // namespace quorate::engine

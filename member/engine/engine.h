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

// New content for an engine, built beside the old. Destroying it before Install abandons it.
class Replacement {
 public:
  virtual ~Replacement() = default;
  // Keys must ascend.
  virtual absl::Status Add(std::string_view key, std::string_view value) = 0;
  // Ends the content. It is the last call that can fail for lack of room, with ResourceExhausted
  // as Add does, which leaves the engine unharmed. Install calls it if nobody has.
  virtual absl::Status Finish() { return absl::OkStatus(); }
  // Durably makes this the engine's whole content; a crash leaves the old or the new. It blocks,
  // and the engine must not be written meanwhile.
  virtual absl::Status Install() = 0;
};

// No key may begin with the byte 0xff.
class Engine : public Reader {
 public:
  // Applies all of `batch` or none. A crash loses the latest batches, back to the last Flush.
  // It never waits for the disk.
  virtual absl::Status Write(const Batch& batch) = 0;
  // False while the disk has yet to catch up with earlier writes, so that more would only pile up
  // in memory. It is cheap and never waits. Only the thread that writes may call it.
  virtual bool CanWrite() const { return true; }
  // Makes every earlier batch durable. It blocks, and any thread may call it.
  virtual absl::Status Flush() = 0;
  // The content as it is now, whatever is written or installed later.
  virtual std::shared_ptr<const Reader> View() const = 0;
  virtual absl::StatusOr<std::unique_ptr<Replacement>> Replace() = 0;
  // Gives back the space of what was deleted. It blocks its thread for long, but no other.
  // It works in pieces, and stops with ResourceExhausted, unharmed, at one that finds no room.
  virtual absl::Status Reclaim() = 0;
  // Cuts short any Reclaim, now or later, so that the process can end.
  virtual void StopReclaiming() = 0;
  // Roughly how much space the content takes.
  virtual uint64_t SizeBytes() const = 0;
  // What it takes beside that for a while: the output of rewrites that are under way, and content
  // that was replaced and is not yet freed.
  virtual uint64_t TransientBytes() const { return 0; }
  // Frees replaced content that no view reads any more. It blocks, and any thread may call it.
  virtual void FreeReplaced() {}
  // Reads the engine's files, if it has any, from the disk and past all caches. Damage is DataLoss.
  // It blocks, and any thread may call it. `throttle` is as for an UncachedFile.
  virtual absl::Status Scrub(absl::FunctionRef<absl::Status(uint64_t)> /*throttle*/) const {
    return absl::OkStatus();
  }
};

}  // namespace quorate::engine

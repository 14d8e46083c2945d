#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "member/follow/leader/scratch.h"

namespace quorate::follow {

// A queue of changes that have arrived and wait to be committed. Past a few megabytes they go to
// the disk, because a source may compact its history long before a large copy is done.
class Spool {
 public:
  explicit Spool(Context& context) : context_(context) {}

  bool empty() const { return chunks_.empty(); }

  // Nothing more should be pushed for now.
  bool full() const;

  void Push(api::SourceChanges changes);

  // The spool must not be empty.
  Fetch<api::SourceChanges> Take();

 private:
  struct Chunk {
    uint64_t bytes = 0;
    // Unset if it is in the file `name`.
    std::optional<api::SourceChanges> changes;
    std::string name;
    // The checksum of the file, once it is written.
    std::shared_ptr<absl::StatusOr<uint64_t>> written;
  };

  Context& context_;
  std::shared_ptr<Scratch> scratch_;
  std::deque<Chunk> chunks_;
  uint64_t files_ = 0;
  uint64_t memory_bytes_ = 0;
  uint64_t disk_bytes_ = 0;
  const std::shared_ptr<uint64_t> unwritten_bytes_ = std::make_shared<uint64_t>();
};

}  // namespace quorate::follow

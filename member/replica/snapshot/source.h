#pragma once

#include <memory>
#include <string>

#include "member/common/api/peer.pb.h"
#include "member/engine/engine.h"

namespace quorate::replica {

// What a snapshot is read from: a view of the engine, or the engine's files. Every call blocks, so
// use it only on the worker queue for snapshots.
class SnapshotSource {
 public:
  struct Extent {
    api::Position position;
    uint64_t bytes;
  };

  // Without a view, call Pin first.
  explicit SnapshotSource(std::shared_ptr<const engine::Reader> view = nullptr)
      : view_(std::move(view)) {}

  // The engine must have flushed the entry at `flushed`. Its files may hold later entries too.
  absl::StatusOr<Extent> Pin(engine::Engine& engine, uint64_t flushed);
  // Null unless files are pinned.
  engine::PinnedFiles* files() const { return files_.get(); }

  // The next chunk, with only its content and `last` set.
  absl::StatusOr<api::PeerMessage> Read(uint64_t bytes);

  // Call it last, so that the destructor has nothing to wait for.
  void Close() { files_.reset(); }

 private:
  const std::shared_ptr<const engine::Reader> view_;
  // The key at which the next chunk of records starts.
  std::string cursor_;
  std::unique_ptr<engine::PinnedFiles> files_;
};

}  // namespace quorate::replica

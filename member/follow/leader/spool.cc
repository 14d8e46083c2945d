#include "member/follow/leader/spool.h"

#include "member/common/base/hash.h"

namespace quorate::follow {
namespace {

constexpr uint64_t kSpoolMemoryBytes = 8 << 20;

absl::StatusOr<api::SourceChanges> ReadSpooled(const Scratch& scratch, const std::string& name,
                                               const absl::StatusOr<uint64_t>& checksum) {
  QUORATE_RETURN_IF_ERROR(checksum.status());
  Disk& disk = scratch.connectors().disk;
  QUORATE_ASSIGN_OR_RETURN(const std::string bytes, disk.Read(scratch.Path(name)));
  QUORATE_RETURN_IF_ERROR(disk.Remove(scratch.Path(name)));
  api::SourceChanges changes;
  if (Checksum(bytes) == *checksum && changes.ParseFromString(bytes)) return changes;
  return absl::InternalError(scratch.Path(name) + " is damaged");
}

}  // namespace

// More than the quota could never be committed.
bool Spool::full() const {
  const replica::Replica& replica = context_.replica();
  const bool no_room =
      replica.space().tight ||
      (replica.QuotaBytes() >= 0 && std::cmp_greater(disk_bytes_, replica.QuotaBytes()));
  return *unwritten_bytes_ >= kSpoolMemoryBytes ||
         (no_room && memory_bytes_ + disk_bytes_ >= kSpoolMemoryBytes);
}

void Spool::Push(api::SourceChanges changes) {
  Chunk& chunk = chunks_.emplace_back();
  chunk.bytes = changes.ByteSizeLong();
  if (memory_bytes_ < kSpoolMemoryBytes) {
    memory_bytes_ += chunk.bytes;
    chunk.changes = std::move(changes);
    return;
  }
  if (!scratch_) scratch_ = Scratch::Make(context_, WorkerQueue::kSpooling);
  chunk.name = std::to_string(++files_);
  chunk.written = std::make_shared<absl::StatusOr<uint64_t>>();
  disk_bytes_ += chunk.bytes;
  *unwritten_bytes_ += chunk.bytes;
  context_.replica().environment().executor.Offload(
      WorkerQueue::kSpooling,
      [scratch = scratch_, name = chunk.name, written = chunk.written,
       changes = std::move(changes)] {
        const std::string bytes = changes.SerializeAsString();
        const absl::Status status = scratch->Write(name, 0, bytes);
        *written = status.ok() ? absl::StatusOr<uint64_t>(Checksum(bytes)) : status;
      },
      [unwritten = unwritten_bytes_, bytes = chunk.bytes] { *unwritten -= bytes; });
}

Fetch<api::SourceChanges> Spool::Take() {
  Chunk chunk = std::move(chunks_.front());
  chunks_.pop_front();
  (chunk.changes ? memory_bytes_ : disk_bytes_) -= chunk.bytes;
  if (!chunk.changes) {
    return context_.Offload(WorkerQueue::kSpooling, [scratch = scratch_, chunk = std::move(chunk)] {
      return ReadSpooled(*scratch, chunk.name, *chunk.written);
    });
  }
  Fetch<api::SourceChanges> taken;
  taken.setter()(*std::move(chunk.changes));
  return taken;
}

}  // namespace quorate::follow

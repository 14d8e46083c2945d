// The file that says how far the log has reached. It is one frame (frame.h) with an api::LogMark,
// overwritten in place. It fits in a sector, so a crash leaves the old mark or the new one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "member/common/api/raft.pb.h"
#include "member/common/base/disk.h"

namespace quorate::wal {

// Whether a log that ends at `one` is less up to date than a log that ends at `other`. Each is an
// api::Position or an api::Entry.
bool Precedes(const auto& one, const auto& other) {
  return std::pair(one.term(), one.index()) < std::pair(other.term(), other.index());
}

class Mark {
 public:
  static constexpr char kFileName[] = "mark";

  // Returns nothing if there is no file, and DataLoss if the file is corrupted.
  static absl::StatusOr<std::optional<api::LogMark>> Read(Disk& disk, const std::string& directory,
                                                          uint64_t salt);

  // Durably stores `value`, in a new file if there is none.
  static absl::StatusOr<Mark> Open(Disk& disk, const std::string& directory, uint64_t salt,
                                   api::LogMark value);

  // Advances `value` to cover `write`. Its reach and its term never decrease.
  static void Advance(api::LogMark& value, const api::LogWrite& write);

  // Advances the mark and starts its writeback. After Await, the caller's next sync on the same
  // disk makes the mark durable too. So a write to the WAL needs only one sync.
  absl::Status Write(const api::LogWrite& write);
  absl::Status Await() { return file_->AwaitWriteback(); }

  // Writes and syncs the mark as it is.
  absl::Status Rewrite();

 private:
  Mark(std::unique_ptr<File> file, uint64_t salt, api::LogMark value)
      : file_(std::move(file)), salt_(salt), value_(std::move(value)) {}

  std::unique_ptr<File> file_;
  uint64_t salt_;
  api::LogMark value_;
};

}  // namespace quorate::wal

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

// Whether a log that ends at `one` is less up to date. Each is an api::Position or an api::Entry.
bool Precedes(const auto& one, const auto& other) {
  return std::pair(one.term(), one.index()) < std::pair(other.term(), other.index());
}

class Mark {
 public:
  static constexpr char kFileName[] = "mark";

  // Nothing if there is no file. A damaged one is DataLoss.
  static absl::StatusOr<std::optional<api::LogMark>> Read(Disk& disk, const std::string& directory,
                                                          uint64_t salt);

  // Durably stores `value`, in a new file if there is none.
  static absl::StatusOr<Mark> Open(Disk& disk, const std::string& directory, uint64_t salt,
                                   api::LogMark value);

  // Moves `value` on to cover `write`. Neither its reach nor its term ever goes back.
  static void Advance(api::LogMark& value, const api::LogWrite& write);

  // Advances the mark and hands it to the disk. The caller's next sync on that disk, after Await,
  // makes it durable too, which spares each write to the log a second sync.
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

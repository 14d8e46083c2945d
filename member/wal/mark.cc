#include "member/wal/mark.h"

#include <utility>

#include "member/common/base/hash.h"
#include "member/wal/frame.h"

namespace quorate::wal {
namespace {

// More than any mark needs, so that the file never has to grow.
constexpr size_t kMarkBytes = 256;

std::string EncodeMark(const api::LogMark& value, uint64_t salt) {
  std::string bytes = EncodeFrame(value.SerializeAsString(), Checksum(Mark::kFileName, salt), 0);
  bytes.resize(kMarkBytes);
  return bytes;
}

void Reach(api::LogMark& value, const auto& position) {
  if (!Precedes(value.reach(), position)) return;
  value.mutable_reach()->set_term(position.term());
  value.mutable_reach()->set_index(position.index());
}

}  // namespace

absl::StatusOr<std::optional<api::LogMark>> Mark::Read(Disk& disk, const std::string& directory,
                                                       uint64_t salt) {
  const std::string path = JoinPath(directory, kFileName);
  const absl::StatusOr<std::string> bytes = disk.Read(path);
  if (absl::IsNotFound(bytes.status())) return std::nullopt;
  QUORATE_RETURN_IF_ERROR(bytes.status());
  const Frame frame = DecodeFrame(*bytes, Checksum(kFileName, salt), 0);
  api::LogMark value;
  if (frame.kind != Frame::Kind::kValid || !value.ParseFromString(frame.payload)) {
    return absl::DataLossError(fmt::format("the log is damaged in {}", path));
  }
  return value;
}

absl::StatusOr<Mark> Mark::Open(Disk& disk, const std::string& directory, uint64_t salt,
                                api::LogMark value) {
  const std::string path = JoinPath(directory, kFileName);
  // Overwriting needs no free space, so a member can start on a full disk.
  if (absl::IsNotFound(disk.Read(path).status())) {
    QUORATE_RETURN_IF_ERROR(disk.Replace(directory, kFileName, EncodeMark(value, salt)));
  }
  QUORATE_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk.Open(path));
  Mark mark(std::move(file), salt, std::move(value));
  QUORATE_RETURN_IF_ERROR(mark.Rewrite());
  QUORATE_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  return mark;
}

void Mark::Advance(api::LogMark& value, const api::LogWrite& write) {
  Reach(value, write.reset());
  if (!write.entries().empty()) Reach(value, *write.entries().rbegin());
  if (!write.voters().empty()) *value.mutable_voters() = write.voters();
  api::HardState& state = *value.mutable_state();
  if (write.state().term() > state.term()) {
    state.set_term(write.state().term());
    state.clear_vote();
  }
  if (write.state().term() == state.term() && state.vote() == 0) {
    state.set_vote(write.state().vote());
  }
}

absl::Status Mark::Write(const api::LogWrite& write) {
  Advance(value_, write);
  QUORATE_RETURN_IF_ERROR(file_->Write(0, EncodeMark(value_, salt_)));
  file_->StartWriteback();
  return absl::OkStatus();
}

absl::Status Mark::Rewrite() {
  QUORATE_RETURN_IF_ERROR(file_->Write(0, EncodeMark(value_, salt_)));
  return file_->Sync();
}

}  // namespace quorate::wal

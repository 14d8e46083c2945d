#include "member/replica/wal_stamps.h"

#include "member/common/api/storage.pb.h"
#include "member/common/base/check.h"
#include "member/wal/frame.h"

namespace quorate::replica {
namespace {

// The file is one frame, overwritten in place. It fits in a sector, so a crash leaves the old stamp
// or the new one.
constexpr size_t kStampBytes = 128;

std::string EncodeStamp(const WalStamp& stamp) {
  api::WalStamp record;
  record.set_incarnation(Raw(stamp.owner));
  record.set_count(stamp.count);
  record.set_run(stamp.run);
  record.set_previous_run(stamp.previous_run);
  std::string bytes = wal::EncodeFrame(record.SerializeAsString(), /*salt=*/0, /*offset=*/0);
  QUORATE_CHECK(bytes.size() <= kStampBytes, "a stamp is too long: bytes={}", bytes.size());
  bytes.resize(kStampBytes);
  return bytes;
}

}  // namespace

bool WalStamp::Continues(const WalStamp& with_data) const {
  return run == with_data.run ? count >= with_data.count : *this == with_data.FirstOfNextRun(run);
}

absl::StatusOr<std::optional<WalStamp>> ReadWalStamp(Disk& disk, const std::string& directory) {
  const std::string path = JoinPath(directory, kWalStampFile);
  const absl::StatusOr<std::string> bytes = disk.Read(path);
  if (absl::IsNotFound(bytes.status())) return std::nullopt;
  QUORATE_RETURN_IF_ERROR(bytes.status());
  const wal::Frame frame = wal::DecodeFrame(*bytes, /*salt=*/0, /*offset=*/0);
  api::WalStamp record;
  if (frame.kind != wal::Frame::Kind::kValid || !record.ParseFromString(frame.payload)) {
    return absl::DataLossError(fmt::format("{} is damaged", path));
  }
  return WalStamp{Incarnation{record.incarnation()}, record.count(), record.run(),
                  record.previous_run()};
}

absl::StatusOr<std::unique_ptr<WalStamps>> WalStamps::Open(Place wal, const Place& data,
                                                           WalStamp stamp) {
  std::unique_ptr<WalStamps> stamps(new WalStamps(std::move(wal), stamp));
  QUORATE_ASSIGN_OR_RETURN(stamps->wal_file_, stamps->OpenAndWrite(stamps->wal_));
  QUORATE_ASSIGN_OR_RETURN(stamps->data_file_, stamps->OpenAndWrite(data));
  return stamps;
}

absl::StatusOr<std::unique_ptr<File>> WalStamps::OpenAndWrite(const Place& place) const {
  const std::string path = JoinPath(place.directory, kWalStampFile);
  // Overwriting needs no free space, so a member can start on a full disk.
  if (absl::IsNotFound(place.disk.Read(path).status())) {
    QUORATE_RETURN_IF_ERROR(
        place.disk.Replace(place.directory, kWalStampFile, EncodeStamp(stamp_)));
  }
  QUORATE_ASSIGN_OR_RETURN(std::unique_ptr<File> file, place.disk.Open(path));
  QUORATE_RETURN_IF_ERROR(Write(*file));
  QUORATE_RETURN_IF_ERROR(place.disk.SyncDirectory(place.directory));
  return file;
}

absl::Status WalStamps::Write(File& file) const {
  QUORATE_RETURN_IF_ERROR(file.Write(0, EncodeStamp(stamp_)));
  return file.Sync();
}

absl::Status WalStamps::Advance() {
  const absl::StatusOr<std::optional<WalStamp>> found = ReadWalStamp(wal_.disk, wal_.directory);
  // Other errors, such as too many open files, say nothing about the directory.
  if (absl::IsDataLoss(found.status())) return found.status();
  if (found.ok() && *found != stamp_) {
    return absl::DataLossError(
        fmt::format("{} was wiped, replaced or unmounted while the member ran", wal_.directory));
  }
  ++stamp_.count;
  stamp_.previous_run = 0;
  QUORATE_RETURN_IF_ERROR(Write(*wal_file_));
  return Write(*data_file_);
}

}  // namespace quorate::replica

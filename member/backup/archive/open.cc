#include "member/backup/archive/open.h"

#include "member/backup/bucket/framed_object.h"

namespace quorate::archive {

absl::StatusOr<Archive> Open(bucket::Options storage, const std::string& key_file,
                             std::stop_token stop) {
  storage.stop = std::move(stop);
  Archive archive;
  QUORATE_ASSIGN_OR_RETURN(archive.bucket, bucket::Open(std::move(storage)));
  QUORATE_ASSIGN_OR_RETURN(archive.secret, bucket::ReadKey(SystemDisk(), key_file));
  return archive;
}

Progress ProgressUntil(std::stop_token stop) {
  return [stop = std::move(stop)](uint64_t /*done*/, uint64_t /*total*/) {
    return stop.stop_requested() ? absl::CancelledError("it is no longer needed")
                                 : absl::OkStatus();
  };
}

}  // namespace quorate::archive

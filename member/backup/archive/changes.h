// Downloads objects of changes, and checks that each continues the previous one. Every call blocks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "member/backup/archive/frames.h"

namespace quorate::archive {

// An object of changes that has been decrypted and checked.
struct DownloadedChanges {
  api::ArchiveHeader header;
  std::vector<std::string> frames;
};

absl::StatusOr<DownloadedChanges> Download(const Archive& archive, const ObjectInfo& object);

// Passes each object and its content to `take`, in order. Several downloads run in parallel.
absl::Status DownloadEach(
    const Archive& archive, std::span<const ObjectInfo> objects,
    absl::FunctionRef<absl::Status(const ObjectInfo&, const absl::StatusOr<DownloadedChanges>&)>
        take);

// Passes the effects after the point `reached` to `take`, one frame at a time. The changes may
// start earlier, but must contain exactly that point: the index is not enough, because a copy of
// the volumes has the same indexes. If they do not, returns false without calling `take`.
absl::StatusOr<bool> ReadEffectsAfter(const Archive& archive, const ObjectInfo& object,
                                      const DownloadedChanges& changes, const Point& reached,
                                      absl::FunctionRef<absl::Status(api::Effects&)> take);

// The DataLoss error for an object that does not continue the history of the previous object.
absl::Status TwoWritersError(const bucket::Bucket& bucket, const ObjectInfo& object,
                             int64_t last_shared);

}  // namespace quorate::archive

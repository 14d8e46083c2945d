// Downloads objects of changes, and checks that each continues the previous one. Every call blocks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "member/backup/archive/frames.h"

namespace quorate::archive {

// An object of changes that has been decrypted and checked.
struct Changes {
  api::ArchiveHeader header;
  std::vector<std::string> frames;
};

absl::StatusOr<Changes> Download(const Archive& archive, const Item& item);

// Passes each object and its content to `take`, in order. Several downloads run in parallel.
absl::Status DownloadEach(
    const Archive& archive, std::span<const Item> items,
    absl::FunctionRef<absl::Status(const Item&, const absl::StatusOr<Changes>&)> take);

// Passes the effects after the point `reached` to `take`, one frame at a time. The changes may
// start earlier, but must contain exactly that point: the index is not enough, because a copy of
// the volumes has the same indexes. If they do not, returns false without calling `take`.
absl::StatusOr<bool> Continue(const Archive& archive, const Item& item, const Changes& changes,
                              const Point& reached,
                              absl::FunctionRef<absl::Status(api::Effects&)> take);

// The DataLoss error for an object that does not continue the history of the previous object.
absl::Status TwoWriters(const bucket::Bucket& bucket, const Item& item, int64_t last_shared);

}  // namespace quorate::archive

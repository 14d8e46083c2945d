// Reads objects of changes, and checks that each continues the one before. Every call blocks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "member/backup/archive/frames.h"

namespace quorate::archive {

// An object that has been opened and checked.
struct Changes {
  api::ArchiveHeader header;
  std::vector<std::string> frames;
};

absl::StatusOr<Changes> Download(const Archive& archive, const Item& item);

// Gives `take` each item with its download, in order. Several are under way at once.
absl::Status DownloadEach(
    const Archive& archive, std::span<const Item> items,
    absl::FunctionRef<absl::Status(const Item&, const absl::StatusOr<Changes>&)> take);

// Gives `take` the effects after the point `reached`, a frame at a time. The changes may begin
// earlier, but must pass through that very point: a copy of the volumes has the same indexes.
// Returns false, having given nothing, if they do not.
absl::StatusOr<bool> Continue(const Archive& archive, const Item& item, const Changes& changes,
                              const Point& reached,
                              absl::FunctionRef<absl::Status(api::Effects&)> take);

// The DataLoss for an object that holds another history than the one before it.
absl::Status TwoWriters(const bucket::Bucket& bucket, const Item& item, int64_t last_shared);

}  // namespace quorate::archive

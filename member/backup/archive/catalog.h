// Finds out what an archive holds. Every call blocks, and none needs the encryption key.
#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/ancestry.h"

namespace quorate::archive {

// The most objects that a merged one replaces.
inline constexpr size_t kMostMerged = 120;

// Returns false to end the listing.
using ItemVisitor = absl::FunctionRef<bool(Item)>;

// In the order of their names. Folders that are no timelines are left out.
absl::StatusOr<std::vector<Timeline>> ListTimelines(bucket::Bucket& bucket);

// Visits a folder's items from the index `from` on, in order. Objects with foreign names are left
// out. The memory of this and the next does not grow with the folder.
absl::Status ScanItems(bucket::Bucket& bucket, const std::string& folder, uint64_t from,
                       ItemVisitor visit);

// The same for a timeline's changes. Those that a merged object replaces, and that are not yet
// deleted, go to `replaced` instead.
absl::Status ScanChanges(bucket::Bucket& bucket, const std::string& timeline, uint64_t from,
                         ItemVisitor visit, ItemVisitor replaced);
absl::Status ScanChanges(bucket::Bucket& bucket, const std::string& timeline, uint64_t from,
                         ItemVisitor visit);

absl::StatusOr<std::vector<Item>> ListSnapshots(bucket::Bucket& bucket,
                                                const std::string& timeline);

// With the changes from the index `from` on, as far as the goal needs them.
absl::StatusOr<Contents> ListContents(bucket::Bucket& bucket, const std::string& timeline,
                                      uint64_t from = 0, const Goal& goal = {});

// With all changes, joined as by Contents::AddToOutline.
absl::StatusOr<Contents> ListOutline(bucket::Bucket& bucket, const std::string& timeline);

// The furthest point that one of a cluster's writers has stored there. Unset if there is none.
absl::StatusOr<std::optional<Point>> FurthestBy(bucket::Bucket& bucket, const Timeline& timeline,
                                                const Writers& writers);

// Fails with NotFound if there is none.
absl::StatusOr<api::ArchiveHead> ReadHead(bucket::Bucket& bucket, const std::string& timeline);

}  // namespace quorate::archive

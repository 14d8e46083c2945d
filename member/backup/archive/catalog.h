// Lists what an archive holds. Every call blocks, and none needs the encryption key.
#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/ancestry.h"

namespace quorate::archive {

// The most objects that one merged object replaces.
inline constexpr size_t kMaxMergedObjects = 120;

// Returns false to end the listing.
using ObjectVisitor = absl::FunctionRef<bool(ObjectInfo)>;

// Sorted by name. Skips folders that are not timelines.
absl::StatusOr<std::vector<Timeline>> ListTimelines(bucket::Bucket& bucket);

// Visits a folder's objects in order, starting at the index `from`. Skips objects whose names do
// not follow the layout. This function and ScanChanges use bounded memory.
absl::Status ScanObjects(bucket::Bucket& bucket, const std::string& folder, uint64_t from,
                         ObjectVisitor visit);

// Like ScanObjects, for a timeline's changes. Objects that a merged object replaces, but that are
// not yet deleted, go to `replaced` instead of `visit`.
absl::Status ScanChanges(bucket::Bucket& bucket, const std::string& timeline, uint64_t from,
                         ObjectVisitor visit, ObjectVisitor replaced);
absl::Status ScanChanges(bucket::Bucket& bucket, const std::string& timeline, uint64_t from,
                         ObjectVisitor visit);

absl::StatusOr<std::vector<ObjectInfo>> ListSnapshots(bucket::Bucket& bucket,
                                                      const std::string& timeline);

// Lists all snapshots, and the changes from the index `from` as far as `target` needs them.
absl::StatusOr<Listing> ListObjects(bucket::Bucket& bucket, const std::string& timeline,
                                    uint64_t from = 0, const RestoreTarget& target = {});

// Lists all snapshots and changes, with consecutive changes joined by Listing::AddToOutline.
absl::StatusOr<Listing> ListOutline(bucket::Bucket& bucket, const std::string& timeline);

// The furthest point that any of `writers` has uploaded to `timeline`, if there is one.
absl::StatusOr<std::optional<Point>> FurthestBy(bucket::Bucket& bucket, const Timeline& timeline,
                                                const Writers& writers);

// Fails with NotFound if the timeline has no head.
absl::StatusOr<api::ArchiveHead> ReadHead(bucket::Bucket& bucket, const std::string& timeline);

// The NotFound errors for a missing archive and an unknown timeline. A zero `cluster` means any.
absl::Status NoArchive(const bucket::Bucket& bucket, ClusterId cluster);
absl::Status NoSuchTimeline(const bucket::Bucket& bucket, std::span<const Timeline> timelines,
                            std::string_view name);

}  // namespace quorate::archive

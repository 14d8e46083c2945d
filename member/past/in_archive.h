// Answers `log` and `undelete` from an archive. Each call replays one snapshot and its changes as a
// restore does, but keeps only one page of one range. So it needs no disk, and little memory. Every
// call blocks.
#pragma once

#include "member/backup/archive/reading/timeline_selection.h"
#include "member/past/changes.h"

namespace quorate::past {

// A larger page saves a replay.
inline constexpr size_t kArchivePageBytes = 32 << 20;

struct ArchivedPast {
  absl::StatusOr<LogResponse> Log(const LogRequest& request) const;
  absl::StatusOr<ReadPastResponse> Read(const ReadPastRequest& request) const;

  archive::Archive archive;
  // Which timelines are the cluster's.
  admin::v1::DescribePastResponse cluster;
  size_t page_bytes = kArchivePageBytes;
  archive::Progress progress;
};

}  // namespace quorate::past

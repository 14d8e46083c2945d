// The state as runs of records. It is sent in this form to a follower, an archive or a new cluster.
// Derived records (tables.h) are left out.
#pragma once

#include <optional>
#include <string>

#include "member/common/api/peer.pb.h"
#include "member/engine/engine.h"

namespace quorate::store {

// Gives `take` each record from `start` on. Its first error ends the scan, and is returned.
absl::Status ScanRecords(const engine::Reader& reader, std::string_view start,
                         absl::FunctionRef<absl::Status(std::string_view, std::string_view)> take);

struct RecordRun {
  // An api::Records.
  std::string encoded;
  // Where the next run starts. Unset after the last.
  std::optional<std::string> next;
};

// Reads about `bytes` of the records from `start` on. `wanted` chooses them by key; null takes all.
absl::StatusOr<RecordRun> ReadRecords(const engine::Reader& reader, std::string_view start,
                                      size_t bytes, bool (*wanted)(std::string_view) = nullptr);

absl::Status AddRecords(const api::Records& records, engine::Replacement& replacement);

}  // namespace quorate::store

#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "member/api/membership.pb.h"
#include "member/backup/import.h"
#include "member/base/disk.h"
#include "member/base/ids.h"

namespace quorate::backup {

// A new cluster that begins with old data.
struct Founding {
  ClusterId cluster{};
  MemberId self{};
  std::vector<api::Member> voters;
};

// Gives the sink the store's records in ascending order, all but members and progress.
using RecordSource = absl::FunctionRef<absl::StatusOr<Revisions>(RecordSink)>;

// Makes `path`, which must not exist, the data directory of one of the voters; see Staging for how
// to make that atomic. Every voter must be given the same records.
//
// The records stand for the first entry of a log that is otherwise empty, so a member that joins
// later gets them in a snapshot.
absl::Status FoundDataDir(Disk& disk, const std::string& path, const Founding& founding,
                          RecordSource source);

}  // namespace quorate::backup

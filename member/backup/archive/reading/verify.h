#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/ancestry.h"

namespace quorate::archive {

// The faults that a listing alone shows. Each is a sentence that names the object.
std::vector<std::string> FaultsInNames(const bucket::Bucket& bucket, const Timeline& timeline,
                                       const Listing& listing);

struct VerifyResult {
  size_t objects = 0;
  std::vector<std::string> faults;
};

// Reads every object that a restore from the timeline can need, and checks that they form one
// history. Blocks. Fails only if the check cannot be done, as when the bucket is down.
absl::StatusOr<VerifyResult> Verify(const Archive& archive, const Timeline& timeline,
                                    const Progress& progress);

}  // namespace quorate::archive

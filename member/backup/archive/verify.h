#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/ancestry.h"

namespace quorate::archive {

// What the names alone show to be wrong, each as a sentence that names the object.
std::vector<std::string> FaultsInNames(const bucket::Bucket& bucket, const Timeline& timeline,
                                       const Contents& contents);

struct Verdict {
  size_t objects = 0;
  std::vector<std::string> faults;
};

// Reads every object that a restore from the timeline can need, and checks that they are one
// history. It blocks, and fails only if it cannot tell, as when the bucket is down.
absl::StatusOr<Verdict> Verify(const Archive& archive, const Timeline& timeline,
                               const Progress& progress);

}  // namespace quorate::archive

#pragma once

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "member/store/audit.h"
#include "member/store/key_index.h"

namespace quorate::follow {

// Compares a standby's keys with a later state of its source, when the changes in between are gone.
// It finds the keys that were deleted meanwhile, and fails with Aborted where the later state
// cannot have come from the standby's. The standby's keys must not change meanwhile. No I/O.
class CopyDiff {
 public:
  // The standby lacks the changes from `next` on. The source has compacted to `compacted`.
  CopyDiff(store::KeyChange next, store::Revision compacted) : next_(next), compacted_(compacted) {}

  // Call it with all of the source's history, in order, and then call Finish.
  absl::Status See(const store::AuditRun& run, const store::KeyIndex& index);
  absl::Status Finish();

  // Then call this until done(). Each call looks at a bounded number of keys.
  absl::Status FindVanished(const store::KeyIndex& index);
  bool done() const { return !from_; }

  const std::vector<std::string>& vanished() const { return vanished_; }

 private:
  const store::KeyChange next_;
  const store::Revision compacted_;
  // The standby's current puts that the source has too, or has a replacement for.
  std::deque<store::KeyChange> covered_;
  // The keys whose latest record so far is a put that the standby should have as its own latest.
  absl::flat_hash_set<std::string> unexplained_;
  std::optional<std::string> from_ = "";
  std::vector<std::string> vanished_;
};

}  // namespace quorate::follow

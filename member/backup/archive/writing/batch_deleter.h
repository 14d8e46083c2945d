// Deletes objects of one timeline, in bounded memory. Every call blocks.
#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/layout.h"

namespace quorate::archive {

// Deletes keys in batches. It stops after the first failure.
class BatchDeleter {
 public:
  explicit BatchDeleter(bucket::Bucket& bucket) : bucket_(bucket) {}

  // Returns false once a deletion has failed.
  bool Add(std::string key);
  absl::Status Finish();
  uint64_t count() const { return count_; }

 private:
  bucket::Bucket& bucket_;
  std::vector<std::string> batch_;
  uint64_t count_ = 0;
  absl::Status status_;
};

// Deletes all but the newest receipt. Returns only listing errors: `deleter` keeps deletion errors.
absl::Status DropOldReceipts(bucket::Bucket& bucket, const std::string& timeline,
                             BatchDeleter& deleter);

}  // namespace quorate::archive

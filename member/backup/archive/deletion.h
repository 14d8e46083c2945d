// Deletes objects of one timeline, in bounded memory. Every call blocks.
#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/layout.h"

namespace quorate::archive {

// Deletes keys a batch at a time. After a failure it tries no more.
class Deletion {
 public:
  explicit Deletion(bucket::Bucket& bucket) : bucket_(bucket) {}

  // False once it has failed.
  bool Add(std::string key);
  absl::Status Finish();
  uint64_t count() const { return count_; }

 private:
  bucket::Bucket& bucket_;
  std::vector<std::string> batch_;
  uint64_t count_ = 0;
  absl::Status status_;
};

// Only the newest receipt is needed. Returns an error of the listing; `deletion` has its own.
absl::Status DropOldReceipts(bucket::Bucket& bucket, const std::string& timeline,
                             Deletion& deletion);

}  // namespace quorate::archive

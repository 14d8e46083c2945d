#include "member/backup/archive/writing/batch_deleter.h"

#include "member/backup/archive/catalog.h"

namespace quorate::archive {
namespace {

constexpr size_t kDeletionBatch = 1000;

}  // namespace

bool BatchDeleter::Add(std::string key) {
  if (status_.ok()) batch_.push_back(std::move(key));
  return batch_.size() < kDeletionBatch ? status_.ok() : Finish().ok();
}

absl::Status BatchDeleter::Finish() {
  if (!batch_.empty()) status_ = bucket_.Delete(batch_);
  if (status_.ok()) count_ += batch_.size();
  batch_.clear();
  return status_;
}

absl::Status DropOldReceipts(bucket::Bucket& bucket, const std::string& timeline,
                             BatchDeleter& deleter) {
  std::string older;
  return ScanObjects(bucket, ReceiptsFolder(timeline), 0, [&](ObjectInfo receipt) {
    std::swap(older, receipt.key);
    return receipt.key.empty() || deleter.Add(std::move(receipt.key));
  });
}

}  // namespace quorate::archive

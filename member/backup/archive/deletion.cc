#include "member/backup/archive/deletion.h"

#include "member/backup/archive/catalog.h"

namespace quorate::archive {
namespace {

constexpr size_t kDeletionBatch = 1000;

}  // namespace

bool Deletion::Add(std::string key) {
  if (status_.ok()) batch_.push_back(std::move(key));
  return batch_.size() < kDeletionBatch ? status_.ok() : Finish().ok();
}

absl::Status Deletion::Finish() {
  if (!batch_.empty()) status_ = bucket_.Delete(batch_);
  if (status_.ok()) count_ += batch_.size();
  batch_.clear();
  return status_;
}

absl::Status DropOldReceipts(bucket::Bucket& bucket, const std::string& timeline,
                             Deletion& deletion) {
  std::string older;
  return ScanItems(bucket, ReceiptsFolder(timeline), 0, [&](Item receipt) {
    std::swap(older, receipt.key);
    return receipt.key.empty() || deletion.Add(std::move(receipt.key));
  });
}

}  // namespace quorate::archive

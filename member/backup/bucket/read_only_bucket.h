#pragma once

#include "member/backup/bucket/bucket.h"

namespace quorate::bucket {

class ReadOnlyBucket final : public Bucket {
 public:
  explicit ReadOnlyBucket(std::unique_ptr<Bucket> bucket) : bucket_(std::move(bucket)) {}

  std::string Describe(std::string_view key) const override { return bucket_->Describe(key); }
  absl::Status Get(const std::string& key, Sink sink) override { return bucket_->Get(key, sink); }
  absl::Status List(const std::string& start, const std::string& after, Visitor visit) override {
    return bucket_->List(start, after, visit);
  }
  absl::StatusOr<std::vector<std::string>> Folders() override { return bucket_->Folders(); }

  std::unique_ptr<Upload> Put(const std::string& /*key*/) override {
    return std::make_unique<RefusedUpload>();
  }
  absl::Status Delete(const std::vector<std::string>& /*keys*/) override { return Refusal(); }

 private:
  static absl::Status Refusal() { return absl::PermissionDeniedError("the archive is only read"); }

  struct RefusedUpload final : Upload {
    absl::Status Write(std::string_view /*bytes*/) override { return Refusal(); }
    absl::Status Finish() override { return Refusal(); }
  };

  const std::unique_ptr<Bucket> bucket_;
};

}  // namespace quorate::bucket

#pragma once

#include <numeric>
#include <span>

#include "member/backup/archive/layout.h"

namespace quorate::archive {

// Wraps a bucket, and reports the downloaded bytes as progress.
class MeteredBucket final : public bucket::Bucket {
 public:
  MeteredBucket(Bucket& bucket, const Progress& progress, uint64_t total)
      : bucket_(bucket), progress_(progress), total_(total) {}

  absl::Status Count(uint64_t bytes) { return progress_(done_ += bytes, total_); }

  absl::Status Get(const std::string& key, bucket::Sink sink) override {
    return bucket_.Get(key, [&](std::string_view bytes) {
      QUORATE_RETURN_IF_ERROR(Count(bytes.size()));
      return sink(bytes);
    });
  }

  std::string Describe(std::string_view key) const override { return bucket_.Describe(key); }
  std::unique_ptr<bucket::Upload> Put(const std::string& key) override { return bucket_.Put(key); }
  absl::Status List(const std::string& start, const std::string& after,
                    bucket::Visitor visit) override {
    return bucket_.List(start, after, visit);
  }
  absl::StatusOr<std::vector<std::string>> Folders() override { return bucket_.Folders(); }
  absl::Status Delete(const std::vector<std::string>& keys) override {
    return bucket_.Delete(keys);
  }

 private:
  Bucket& bucket_;
  const Progress& progress_;
  const uint64_t total_;
  uint64_t done_ = 0;
};

inline uint64_t SizeOf(std::span<const ObjectInfo> objects) {
  return std::accumulate(objects.begin(), objects.end(), uint64_t{0},
                         [](uint64_t sum, const ObjectInfo& object) { return sum + object.size; });
}

}  // namespace quorate::archive

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "member/backup/bucket/bucket.h"

namespace quorate {

// A bucket in memory, with failures on demand. Any thread may use it.
class MemoryBucket final : public bucket::Bucket {
 public:
  enum class Call {
    kPut,
    kPutAnswer,  // Comes after the object is stored, so a failure here is a lost answer.
    kGet,
    kList,
    kDelete,  // Once for each key.
  };
  // Called at the start of each call, with no lock held. If it returns an error, the call fails.
  using Fault = std::function<absl::Status(Call call, const std::string& key)>;

  void SetFault(Fault fault) {
    const std::lock_guard lock(mutex_);
    fault_ = std::move(fault);
  }

  // Makes every call fail with `status`. Pass OK to end that.
  void FailAll(const absl::Status& status) {
    SetFault([status](Call, const std::string&) { return status; });
  }

  // Injected faults do not affect these three.
  std::map<std::string, std::string> Contents() const {
    const std::lock_guard lock(mutex_);
    return objects_;
  }

  void Set(const std::string& key, std::string bytes) {
    const std::lock_guard lock(mutex_);
    objects_[key] = std::move(bytes);
    stored_ms_[key] = clock ? clock() : 0;
  }

  void Erase(const std::string& key) {
    const std::lock_guard lock(mutex_);
    objects_.erase(key);
  }

  // Gives the time at which an object is stored.
  std::function<uint64_t()> clock;

  // How many uploads have replaced an object.
  int overwrites() const { return overwrites_; }

  std::string Describe(std::string_view key) const override {
    return fmt::format("s3://memory/{}", key);
  }

  std::unique_ptr<bucket::Upload> Put(const std::string& key) override {
    return std::make_unique<MemoryUpload>(*this, key);
  }

  absl::Status Get(const std::string& key, bucket::Sink sink) override {
    QUORATE_RETURN_IF_ERROR(Ask(Call::kGet, key));
    std::unique_lock lock(mutex_);
    if (!objects_.contains(key)) return absl::NotFoundError(Describe(key) + " does not exist");
    const std::string bytes = objects_.at(key);
    lock.unlock();
    // Pieces of many sizes, so that no reader comes to rely on one.
    for (size_t start = 0, size = 1; start < bytes.size(); start += size, size += size / 2 + 1) {
      QUORATE_RETURN_IF_ERROR(sink(std::string_view(bytes).substr(start, size)));
    }
    return absl::OkStatus();
  }

  absl::Status List(const std::string& start, const std::string& after,
                    bucket::Visitor visit) override {
    QUORATE_RETURN_IF_ERROR(Ask(Call::kList, start));
    std::unique_lock lock(mutex_);
    for (auto next = objects_.lower_bound(std::max(start, after + '\0'));
         next != objects_.end() && next->first.starts_with(start);) {
      const bucket::ListedObject object{next->first, next->second.size(), stored_ms_[next->first]};
      lock.unlock();
      if (!visit(object)) break;
      lock.lock();
      next = objects_.upper_bound(object.key);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> Folders() override {
    std::set<std::string> names;
    QUORATE_RETURN_IF_ERROR(List("", "", [&](const bucket::ListedObject& object) {
      const size_t slash = object.key.find('/');
      if (slash != std::string::npos) names.insert(object.key.substr(0, slash));
      return true;
    }));
    return std::vector(names.begin(), names.end());
  }

  absl::Status Delete(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) {
      QUORATE_RETURN_IF_ERROR(Ask(Call::kDelete, key));
      Erase(key);
    }
    return absl::OkStatus();
  }

 private:
  class MemoryUpload final : public bucket::Upload {
   public:
    MemoryUpload(MemoryBucket& bucket, std::string key) : bucket_(bucket), key_(std::move(key)) {}

    absl::Status Write(std::string_view bytes) override {
      bytes_ += bytes;
      return absl::OkStatus();
    }

    absl::Status Finish() override {
      QUORATE_RETURN_IF_ERROR(bucket_.Ask(Call::kPut, key_));
      bucket_.overwrites_ += bucket_.Has(key_);
      bucket_.Set(key_, std::move(bytes_));
      return bucket_.Ask(Call::kPutAnswer, key_);
    }

   private:
    MemoryBucket& bucket_;
    const std::string key_;
    std::string bytes_;
  };

  bool Has(const std::string& key) const {
    const std::lock_guard lock(mutex_);
    return objects_.contains(key);
  }

  absl::Status Ask(Call call, const std::string& key) const {
    std::unique_lock lock(mutex_);
    const Fault fault = fault_;
    lock.unlock();
    return fault ? fault(call, key) : absl::OkStatus();
  }

  mutable std::mutex mutex_;
  std::map<std::string, std::string> objects_;
  std::map<std::string, uint64_t> stored_ms_;
  Fault fault_;
  std::atomic<int> overwrites_ = 0;
};

}  // namespace quorate

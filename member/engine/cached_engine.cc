#include "member/engine/cached_engine.h"

#include <mutex>

#include "member/engine/record_cache.h"

namespace quorate::engine {
namespace {

// Whenever `mutex` is unlocked, each of `records` has the same value as in the engine.
struct SharedCache {
  explicit SharedCache(size_t bytes) : records(bytes) {}

  // With `mutex` held.
  bool Copy(std::string_view key, RecordCache::Position before, std::string& value) const {
    const std::optional<std::string_view> found = records.Find(key, before);
    if (found) value = *found;
    return found.has_value();
  }

  void SetInstalling(bool now) {
    const std::lock_guard lock(mutex);
    installing = now;
    records.Clear();
    ++changes;
  }

  std::mutex mutex;
  RecordCache records;
  // A record that was read without the mutex is cached only if this counter has not changed since.
  uint64_t changes = 0;
  bool installing = false;
};

class CachedView final : public Reader {
 public:
  CachedView(std::shared_ptr<const Reader> view, std::shared_ptr<SharedCache> cache)
      : view_(std::move(view)), cache_(std::move(cache)), made_at_(cache_->records.end()) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    if (const std::lock_guard lock(cache_->mutex); cache_->Copy(key, made_at_, value)) {
      return absl::OkStatus();
    }
    return view_->Get(key, value);
  }

  absl::Status Scan(std::string_view start, Visitor visit) const override {
    return view_->Scan(start, visit);
  }

 private:
  const std::shared_ptr<const Reader> view_;
  const std::shared_ptr<SharedCache> cache_;
  const RecordCache::Position made_at_;
};

class CachedReplacement final : public Replacement {
 public:
  CachedReplacement(std::unique_ptr<Replacement> replacement, std::shared_ptr<SharedCache> cache)
      : replacement_(std::move(replacement)), cache_(std::move(cache)) {}

  absl::Status Add(std::string_view key, std::string_view value) override {
    return replacement_->Add(key, value);
  }

  absl::Status Finish() override { return replacement_->Finish(); }

  absl::Status Install() override {
    cache_->SetInstalling(true);
    absl::Status installed = replacement_->Install();
    cache_->SetInstalling(false);
    return installed;
  }

 private:
  const std::unique_ptr<Replacement> replacement_;
  const std::shared_ptr<SharedCache> cache_;
};

class CachedEngine final : public Engine {
 public:
  CachedEngine(std::unique_ptr<Engine> engine, size_t bytes)
      : engine_(std::move(engine)), cache_(std::make_shared<SharedCache>(bytes)) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    std::unique_lock lock(cache_->mutex);
    if (cache_->Copy(key, cache_->records.end(), value)) return absl::OkStatus();
    const uint64_t changes = cache_->changes;
    lock.unlock();
    QUORATE_RETURN_IF_ERROR(engine_->Get(key, value));
    lock.lock();
    if (changes == cache_->changes && !cache_->installing) cache_->records.Add(key, value);
    return absl::OkStatus();
  }

  absl::Status Write(const Batch& batch) override {
    const std::lock_guard lock(cache_->mutex);
    ++cache_->changes;
    for (const auto& [key, value] : batch) cache_->records.Prefetch(key);
    if (absl::Status written = engine_->Write(batch); !written.ok()) {
      cache_->records.Clear();
      return written;
    }
    for (const auto& [key, value] : batch) {
      value ? cache_->records.Add(key, *value) : cache_->records.Drop(key);
    }
    return absl::OkStatus();
  }

  std::shared_ptr<const Reader> View() const override {
    const std::lock_guard lock(cache_->mutex);
    return std::make_shared<CachedView>(engine_->View(), cache_);
  }

  absl::StatusOr<std::unique_ptr<Replacement>> Replace() override {
    QUORATE_ASSIGN_OR_RETURN(auto replacement, engine_->Replace());
    return std::make_unique<CachedReplacement>(std::move(replacement), cache_);
  }

  absl::StatusOr<std::unique_ptr<Replacement>> ReplaceWithFiles() override {
    QUORATE_ASSIGN_OR_RETURN(auto replacement, engine_->ReplaceWithFiles());
    return std::make_unique<CachedReplacement>(std::move(replacement), cache_);
  }
  uint32_t FileFormat() const override { return engine_->FileFormat(); }
  absl::StatusOr<std::unique_ptr<PinnedFiles>> PinFiles() override { return engine_->PinFiles(); }

  absl::Status Scan(std::string_view start, Visitor visit) const override {
    return engine_->Scan(start, visit);
  }
  // Bulk records are only ever scanned, so the cache has none.
  absl::StatusOr<std::unique_ptr<BulkLoad>> BeginBulkLoad() override {
    return engine_->BeginBulkLoad();
  }
  absl::Status DropBulkExcept(std::string_view kept) override {
    return engine_->DropBulkExcept(kept);
  }
  bool CanWrite() const override { return engine_->CanWrite(); }
  absl::Status Scrub(absl::FunctionRef<absl::Status(uint64_t)> throttle) const override {
    return engine_->Scrub(throttle);
  }
  absl::Status Flush() override { return engine_->Flush(); }
  absl::Status Reclaim() override { return engine_->Reclaim(); }
  absl::Status ReclaimGarbage() override { return engine_->ReclaimGarbage(); }
  void ReclaimInBackground(uint64_t down_to) override { engine_->ReclaimInBackground(down_to); }
  void StopReclaiming() override { engine_->StopReclaiming(); }
  uint64_t SizeBytes() const override { return engine_->SizeBytes(); }
  uint64_t DiskBytes() const override { return engine_->DiskBytes(); }
  uint64_t TransientBytes() const override { return engine_->TransientBytes(); }
  void FreeReplaced() override { engine_->FreeReplaced(); }

 private:
  const std::unique_ptr<Engine> engine_;
  const std::shared_ptr<SharedCache> cache_;
};

}  // namespace

std::unique_ptr<Engine> WithCache(std::unique_ptr<Engine> engine, size_t bytes) {
  return std::make_unique<CachedEngine>(std::move(engine), bytes);
}

}  // namespace quorate::engine

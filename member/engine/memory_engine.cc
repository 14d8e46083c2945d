#include "member/engine/memory_engine.h"

#include <utility>

namespace quorate::engine {
namespace {

template <typename Interface>
class MapReader : public Interface {
 public:
  explicit MapReader(MemoryContent content) : content_(std::move(content)) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    const auto found = content_.find(key);
    if (found == content_.end()) return absl::NotFoundError("no such record");
    value = found->second;
    return absl::OkStatus();
  }

  absl::Status Scan(std::string_view start, Reader::Visitor visit) const override {
    auto record = content_.lower_bound(start);
    while (record != content_.end() && visit(record->first, record->second)) ++record;
    return absl::OkStatus();
  }

 protected:
  MemoryContent content_;
};

uint64_t BytesOf(const MemoryContent& content) {
  uint64_t bytes = 0;
  for (const auto& [key, value] : content) bytes += key.size() + value.size();
  return bytes;
}

// What the engine's files would take.
struct Footprint {
  absl::Status Resize(Reserve::Need need, uint64_t new_durable, uint64_t new_incoming) {
    if (disk != nullptr) QUORATE_RETURN_IF_ERROR(disk->Occupy(need, new_durable + new_incoming));
    durable = new_durable;
    incoming = new_incoming;
    return absl::OkStatus();
  }

  MemoryDisk* disk;
  uint64_t durable;
  uint64_t incoming = 0;
  // How often the content was replaced.
  uint64_t replacements = 0;
};

class MemoryReplacement final : public Replacement {
 public:
  MemoryReplacement(MemoryContent& current, MemoryContent& durable,
                    std::shared_ptr<Footprint> footprint)
      : current_(current), durable_(durable), footprint_(std::move(footprint)) {}
  MemoryReplacement(const MemoryReplacement&) = delete;
  MemoryReplacement& operator=(const MemoryReplacement&) = delete;
  ~MemoryReplacement() override {
    footprint_
        ->Resize(Reserve::Need::kDeferrable, footprint_->durable, footprint_->incoming - bytes_)
        .IgnoreError();
  }

  absl::Status Add(std::string_view key, std::string_view value) override {
    if (!content_.empty() && key <= content_.rbegin()->first) {
      return absl::InternalError("a replacement's keys must ascend");
    }
    const uint64_t bytes = key.size() + value.size();
    QUORATE_RETURN_IF_ERROR(footprint_->Resize(Reserve::Need::kDeferrable, footprint_->durable,
                                               footprint_->incoming + bytes));
    bytes_ += bytes;
    content_.emplace_hint(content_.end(), key, value);
    return absl::OkStatus();
  }

  absl::Status Install() override {
    durable_ = current_ = std::move(content_);
    ++footprint_->replacements;
    const uint64_t bytes = std::exchange(bytes_, 0);
    return footprint_->Resize(Reserve::Need::kVital, bytes, footprint_->incoming - bytes);
  }

 private:
  MemoryContent& current_;
  MemoryContent& durable_;
  const std::shared_ptr<Footprint> footprint_;
  MemoryContent content_;
  uint64_t bytes_ = 0;
};

class MemoryBulkLoad final : public BulkLoad {
 public:
  explicit MemoryBulkLoad(std::function<absl::Status(MemoryContent)> finish)
      : finish_(std::move(finish)) {}

  absl::Status Add(std::string_view key, std::string_view value) override {
    content_.emplace(key, value);
    return absl::OkStatus();
  }
  absl::Status Finish() override { return finish_(std::move(content_)); }

 private:
  const std::function<absl::Status(MemoryContent)> finish_;
  MemoryContent content_;
};

// Each record stands for a file, which is never split.
class PinnedRecords final : public PinnedFiles {
 public:
  explicit PinnedRecords(MemoryContent content)
      : content_(std::move(content)), next_(content_.begin()) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    return MapReader<Reader>(content_).Get(key, value);
  }
  uint64_t TotalBytes() const override { return BytesOf(content_); }

  absl::StatusOr<std::vector<FilePiece>> Read(uint64_t bytes) override {
    std::vector<FilePiece> pieces;
    for (uint64_t read = 0; read < bytes && !AtEnd(); ++next_) {
      pieces.push_back({next_->first, next_->second});
      read += next_->first.size() + next_->second.size();
    }
    return pieces;
  }

  bool AtEnd() const override { return next_ == content_.end(); }
  // The copy takes no room on the simulated disk, and nothing can damage it.
  uint64_t Release(uint64_t /*offset*/) override { return 0; }
  absl::Status Verify() const override { return absl::OkStatus(); }

 private:
  const MemoryContent content_;
  MemoryContent::const_iterator next_;
};

class MemoryEngine final : public MapReader<Engine> {
 public:
  MemoryEngine(MemoryContent& durable, MemoryDisk* disk)
      : MapReader(durable),
        durable_(durable),
        footprint_(std::make_shared<Footprint>(Footprint{disk, BytesOf(durable)})) {}

  absl::Status Write(const Batch& batch) override {
    for (const auto& [key, value] : batch) {
      if (value) {
        content_[key] = *value;
      } else {
        content_.erase(key);
      }
    }
    return absl::OkStatus();
  }

  bool CanWrite() const override { return !footprint_->disk || footprint_->disk->KeepsUp(); }
  absl::Status Flush() override { return Store(Reserve::Need::kVital); }

  std::shared_ptr<const Reader> View() const override {
    return std::make_shared<MapReader<Reader>>(content_);
  }

  absl::StatusOr<std::unique_ptr<Replacement>> Replace() override {
    return std::make_unique<MemoryReplacement>(content_, durable_, footprint_);
  }

  absl::StatusOr<std::unique_ptr<BulkLoad>> BeginBulkLoad() override {
    return std::make_unique<MemoryBulkLoad>(
        [this, replacements = footprint_->replacements](MemoryContent records) {
          if (replacements != footprint_->replacements) return absl::OkStatus();
          QUORATE_RETURN_IF_ERROR(Flush());
          QUORATE_RETURN_IF_ERROR(footprint_->Resize(
              Reserve::Need::kDeferrable, SizeBytes() + BytesOf(records), footprint_->incoming));
          content_.merge(records);
          return Flush();
        });
  }

  absl::Status DropBulkExcept(std::string_view kept) override {
    const auto dropped = [&](const auto& record) { return IsDroppedBulk(record.first, kept); };
    return std::erase_if(content_, dropped) > 0 ? Flush() : absl::OkStatus();
  }

  uint32_t FileFormat() const override { return 1; }
  absl::StatusOr<std::unique_ptr<PinnedFiles>> PinFiles() override {
    return std::make_unique<PinnedRecords>(durable_);
  }
  absl::StatusOr<std::unique_ptr<Replacement>> ReplaceWithFiles() override { return Replace(); }

  absl::Status Reclaim() override { return Store(Reserve::Need::kDeferrable); }
  void StopReclaiming() override {}
  uint64_t SizeBytes() const override { return BytesOf(content_); }
  uint64_t TransientBytes() const override { return footprint_->incoming; }

 private:
  absl::Status Store(Reserve::Need need) {
    QUORATE_RETURN_IF_ERROR(footprint_->Resize(need, SizeBytes(), footprint_->incoming));
    durable_ = content_;
    return absl::OkStatus();
  }

  MemoryContent& durable_;
  const std::shared_ptr<Footprint> footprint_;
};

}  // namespace

std::unique_ptr<Engine> MakeMemoryEngine(MemoryContent& durable, MemoryDisk* disk) {
  return std::make_unique<MemoryEngine>(durable, disk);
}

}  // namespace quorate::engine

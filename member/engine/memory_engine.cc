#include "member/engine/memory_engine.h"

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

class MemoryReplacement final : public Replacement {
 public:
  MemoryReplacement(MemoryContent& current, MemoryContent& durable)
      : current_(current), durable_(durable) {}

  absl::Status Add(std::string_view key, std::string_view value) override {
    if (!content_.empty() && key <= content_.rbegin()->first) {
      return absl::InternalError("a replacement's keys must ascend");
    }
    content_.emplace_hint(content_.end(), key, value);
    return absl::OkStatus();
  }

  absl::Status Install() override {
    durable_ = current_ = std::move(content_);
    return absl::OkStatus();
  }

 private:
  MemoryContent& current_;
  MemoryContent& durable_;
  MemoryContent content_;
};

class MemoryEngine final : public MapReader<Engine> {
 public:
  explicit MemoryEngine(MemoryContent& durable) : MapReader(durable), durable_(durable) {}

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

  absl::Status Flush() override {
    durable_ = content_;
    return absl::OkStatus();
  }

  std::shared_ptr<const Reader> View() const override {
    return std::make_shared<MapReader<Reader>>(content_);
  }

  absl::StatusOr<std::unique_ptr<Replacement>> Replace() override {
    return std::make_unique<MemoryReplacement>(content_, durable_);
  }

  absl::Status Reclaim() override { return Flush(); }
  void StopReclaiming() override {}

  uint64_t SizeBytes() const override {
    uint64_t bytes = 0;
    for (const auto& [key, value] : content_) bytes += key.size() + value.size();
    return bytes;
  }

 private:
  MemoryContent& durable_;
};

}  // namespace

std::unique_ptr<Engine> MakeMemoryEngine(MemoryContent& durable) {
  return std::make_unique<MemoryEngine>(durable);
}

}  // namespace quorate::engine

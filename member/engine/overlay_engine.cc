#include "member/engine/overlay_engine.h"

#include <map>

namespace quorate::engine {
namespace {

// An unset value hides the key.
using Overrides = std::map<std::string, std::optional<std::string>, std::less<>>;

class OverlayView final : public Reader {
 public:
  OverlayView(std::shared_ptr<const Reader> base, std::shared_ptr<const Overrides> overrides)
      : base_(std::move(base)), overrides_(std::move(overrides)) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    const auto found = overrides_->find(key);
    if (found == overrides_->end()) return base_->Get(key, value);
    if (!found->second) return absl::NotFoundError("no such record");
    value = *found->second;
    return absl::OkStatus();
  }

  absl::Status Scan(std::string_view start, Visitor visit) const override {
    auto next = overrides_->lower_bound(start);
    bool wanted = true;
    const auto visit_override = [&] {
      if (next->second) wanted = visit(next->first, *next->second);
      ++next;
    };
    QUORATE_RETURN_IF_ERROR(base_->Scan(start, [&](std::string_view key, std::string_view value) {
      while (wanted && next != overrides_->end() && next->first < key) visit_override();
      const bool overridden = next != overrides_->end() && next->first == key;
      if (wanted && !overridden) wanted = visit(key, value);
      return wanted;
    }));
    while (wanted && next != overrides_->end()) visit_override();
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<const Reader> base_;
  const std::shared_ptr<const Overrides> overrides_;
};

class OverlayEngine final : public Engine {
 public:
  explicit OverlayEngine(std::shared_ptr<const Reader> base) : base_(std::move(base)) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    return OverlayView(base_, overrides_).Get(key, value);
  }
  absl::Status Scan(std::string_view start, Visitor visit) const override {
    return OverlayView(base_, overrides_).Scan(start, visit);
  }
  std::shared_ptr<const Reader> View() const override {
    return std::make_shared<OverlayView>(base_, overrides_);
  }

  absl::Status Write(const Batch& batch) override {
    if (overrides_.use_count() > 1) overrides_ = std::make_shared<Overrides>(*overrides_);
    for (const auto& [key, value] : batch) (*overrides_)[key] = value;
    return absl::OkStatus();
  }

  absl::Status Flush() override { return Unsupported(); }
  absl::StatusOr<std::unique_ptr<Replacement>> Replace() override { return Unsupported(); }
  absl::StatusOr<std::unique_ptr<BulkLoad>> BeginBulkLoad() override { return Unsupported(); }
  absl::Status DropBulkExcept(std::string_view /*kept*/) override { return Unsupported(); }
  absl::Status Reclaim() override { return Unsupported(); }
  void StopReclaiming() override {}
  // It takes no space on disk.
  uint64_t SizeBytes() const override { return 0; }

 private:
  static absl::Status Unsupported() {
    return absl::FailedPreconditionError("the state was opened for reading only");
  }

  const std::shared_ptr<const Reader> base_;
  std::shared_ptr<Overrides> overrides_ = std::make_shared<Overrides>();
};

}  // namespace

std::unique_ptr<Engine> MakeOverlayEngine(std::shared_ptr<const Reader> base) {
  return std::make_unique<OverlayEngine>(std::move(base));
}

}  // namespace quorate::engine

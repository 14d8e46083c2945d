#include "member/replica/space/revocable_views.h"

#include <atomic>
#include <mutex>
#include <utility>

namespace quorate::replica {

class RevocableViews::View final : public engine::Reader {
 public:
  explicit View(std::shared_ptr<const Reader> view) : view_(std::move(view)) {}

  absl::Status Get(std::string_view key, std::string& value) const override {
    const std::shared_ptr<const Reader> view = Take();
    return view ? view->Get(key, value) : Revoked();
  }

  absl::Status Scan(std::string_view start, Visitor visit) const override {
    const std::shared_ptr<const Reader> view = Take();
    if (!view) return Revoked();
    bool cut_short = false;
    QUORATE_RETURN_IF_ERROR(view->Scan(start, [&](std::string_view key, std::string_view value) {
      cut_short = revoked_;
      return !cut_short && visit(key, value);
    }));
    return cut_short ? Revoked() : absl::OkStatus();
  }

  void Revoke() {
    revoked_ = true;
    const std::lock_guard lock(mutex_);
    view_.reset();
  }

 private:
  static absl::Status Revoked() {
    return absl::UnavailableError(
        "the snapshot was cancelled, because it kept deleted data on a nearly full disk; take a "
        "new snapshot");
  }

  std::shared_ptr<const Reader> Take() const {
    const std::lock_guard lock(mutex_);
    return view_;
  }

  mutable std::mutex mutex_;
  std::shared_ptr<const Reader> view_;
  std::atomic<bool> revoked_ = false;
};

std::shared_ptr<const engine::Reader> RevocableViews::Add(
    std::shared_ptr<const engine::Reader> view) {
  std::erase_if(current_, [](const auto& each) { return each.expired(); });
  auto added = std::make_shared<View>(std::move(view));
  current_.push_back(added);
  return added;
}

void RevocableViews::MarkOutdated() {
  for (auto& view : std::exchange(current_, {})) outdated_.push_back(std::move(view));
}

bool RevocableViews::AnyOutdated() {
  std::erase_if(outdated_, [](const auto& each) { return each.expired(); });
  return !outdated_.empty();
}

int RevocableViews::RevokeOutdated() {
  int revoked = 0;
  for (const auto& each : std::exchange(outdated_, {})) {
    if (const std::shared_ptr<View> view = each.lock()) {
      view->Revoke();
      ++revoked;
    }
  }
  return revoked;
}

}  // namespace quorate::replica

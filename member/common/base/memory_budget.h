// One bound on the memory that all of a server's clients can make it hold. See docs/limits.md.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

namespace quorate {

// Counts requests and answers from their first byte to their last. It allocates and refuses
// nothing: whoever is about to take much memory asks first. Use it from the event loop.
class MemoryBudget {
 public:
  static constexpr size_t kDefaultBytes = 512 << 20;
  // A request or answer up to this size is ordinary, and gets memory as long as any is left.
  static constexpr size_t kOrdinaryBytes = 16 << 10;

  // Up to how many eighths of the budget each use may fill. What can wait stops first, and so
  // leaves room for what would have to be refused.
  enum class Use { kLargeAnswers = 4, kStreams = 5, kLargeRequests = 6, kOrdinary = 8 };

  explicit MemoryBudget(size_t limit = kDefaultBytes) : limit_(limit) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }

  bool HasRoom(Use use, size_t bytes = 0) {
    const bool fits = used_ + Counted(bytes) <= limit_ / 8 * static_cast<size_t>(use);
    if (!fits) wanted_ = true;
    return fits;
  }
  bool HasRoomForAnswer(size_t bytes) {
    return bytes <= kOrdinaryBytes ? HasRoom(Use::kOrdinary) : HasRoom(Use::kLargeAnswers, bytes);
  }

  // Whether anyone has found no room since the last call.
  bool TakeShortage() { return std::exchange(wanted_, false); }

  // `alarm` is called whenever a charge grows while the whole budget is spent. It may be null.
  void OnOverdraft(std::function<void()> alarm) { alarm_ = std::move(alarm); }

 private:
  friend class MemoryReservation;

  // An answer may be larger than the whole budget. It counts for so much that no second one fits
  // beside it, and for so little that smaller ones do.
  size_t Counted(size_t bytes) const { return std::min(bytes, limit_ / 8 * 3); }

  const size_t limit_;
  size_t used_ = 0;
  bool wanted_ = false;
  std::function<void()> alarm_;
};

// A part of a budget, which is given back when this object goes.
class MemoryReservation {
 public:
  // Counts nothing, whatever it is set to.
  MemoryReservation() = default;
  explicit MemoryReservation(std::shared_ptr<MemoryBudget> budget, size_t bytes = 0)
      : budget_(std::move(budget)) {
    Set(bytes);
  }
  MemoryReservation(MemoryReservation&& other) noexcept { *this = std::move(other); }
  MemoryReservation& operator=(MemoryReservation&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryReservation() { Set(0); }

  size_t bytes() const { return bytes_; }

  void Set(size_t bytes) {
    if (!budget_) return;
    const size_t before = std::exchange(bytes_, budget_->Counted(bytes));
    budget_->used_ += bytes_ - before;
    if (budget_->used_ > budget_->limit_ && bytes_ > before && budget_->alarm_) budget_->alarm_();
  }

 private:
  std::shared_ptr<MemoryBudget> budget_;
  size_t bytes_ = 0;
};

}  // namespace quorate

// One bound on the memory that all of a server's clients can make it hold. See docs/limits.md.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

namespace quorate {

// Counts the memory of requests and responses, from their first byte to their last. The budget
// itself allocates nothing and refuses nothing: callers check HasRoom before a large allocation.
// Use it from the event loop.
class MemoryBudget {
 public:
  static constexpr size_t kDefaultBytes = 512 << 20;
  // A request or response up to this size is ordinary, and gets memory as long as any is left.
  static constexpr size_t kOrdinaryBytes = 16 << 10;

  // Each value is the number of eighths of the budget that this use may fill. Uses that can wait
  // stop first, which leaves room for the uses that would otherwise have to be refused.
  enum class Use { kLargeResponses = 4, kStreams = 5, kLargeRequests = 6, kOrdinary = 8 };

  explicit MemoryBudget(size_t limit = kDefaultBytes) : limit_(limit) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }

  bool HasRoom(Use use, size_t bytes = 0) {
    const bool fits = used_ + Counted(bytes) <= limit_ / 8 * static_cast<size_t>(use);
    if (!fits) shortage_ = true;
    return fits;
  }
  bool HasRoomForResponse(size_t bytes) {
    return bytes <= kOrdinaryBytes ? HasRoom(Use::kOrdinary) : HasRoom(Use::kLargeResponses, bytes);
  }

  // Whether HasRoom has returned false since the last call.
  bool TakeShortage() { return std::exchange(shortage_, false); }

  // `handler` is called whenever a reservation grows and the budget is over its limit. It may be
  // null.
  void OnOverLimit(std::function<void()> handler) { on_over_limit_ = std::move(handler); }

 private:
  friend class MemoryReservation;

  // A response may be larger than the whole budget. It is counted as at most 3/8 of the limit, so
  // that a second such response does not fit, but smaller responses still do.
  size_t Counted(size_t bytes) const { return std::min(bytes, limit_ / 8 * 3); }

  const size_t limit_;
  size_t used_ = 0;
  bool shortage_ = false;
  std::function<void()> on_over_limit_;
};

// A part of a memory budget. The destructor releases it.
class MemoryReservation {
 public:
  // A reservation without a budget. Set has no effect.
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
    if (budget_->used_ > budget_->limit_ && bytes_ > before && budget_->on_over_limit_)
      budget_->on_over_limit_();
  }

 private:
  std::shared_ptr<MemoryBudget> budget_;
  size_t bytes_ = 0;
};

}  // namespace quorate

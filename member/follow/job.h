// Coroutines on the event loop. Following is a series of calls that each wait for the last, and
// reads best as one.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "member/common/base/status.h"

namespace quorate::follow {

// Work that is already under way, and that ends with a T. It is either a coroutine, or a call that
// was given setter(). Await it at most once.
//
// Destroying a Job cancels it: a coroutine goes no further than where it waits. So a coroutine must
// never destroy its own Job, or that of one which awaits it.
//
// g++ 12 miscompiles a co_await in a condition, and one whose operand builds an aggregate or a
// lambda that owns something. The macros below avoid both.
template <typename T>
class [[nodiscard]] Job {
  struct Outcome {
    std::optional<T> value;
    std::coroutine_handle<> waiter;
  };

 public:
  class promise_type {
   public:
    Job get_return_object() {
      return Job(outcome_, std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_never initial_suspend() { return {}; }
    void return_value(T value) { outcome_->value.emplace(std::move(value)); }
    void unhandled_exception() { std::terminate(); }

    auto final_suspend() noexcept {
      struct ResumeWaiter : std::suspend_always {
        std::coroutine_handle<> await_suspend(std::coroutine_handle<>) const noexcept {
          return waiter ? waiter : std::noop_coroutine();
        }
        std::coroutine_handle<> waiter;
      };
      return ResumeWaiter{{}, outcome_->waiter};
    }

   private:
    const std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
  };

  Job() : outcome_(std::make_shared<Outcome>()) {}
  Job(Job&& other) noexcept
      : outcome_(std::move(other.outcome_)), frame_(std::exchange(other.frame_, nullptr)) {}
  Job& operator=(Job&&) = delete;
  ~Job() {
    if (frame_) frame_.destroy();
  }

  // Ends the job, unless that was destroyed.
  class Setter {
   public:
    explicit Setter(const Job& job) : outcome_(job.outcome_) {}

    bool wanted() const { return !outcome_.expired(); }

    void operator()(T value) const {
      const std::shared_ptr<Outcome> outcome = outcome_.lock();
      if (!outcome) return;
      outcome->value.emplace(std::move(value));
      if (outcome->waiter) outcome->waiter.resume();
    }

   private:
    std::weak_ptr<Outcome> outcome_;
  };

  Setter setter() const { return Setter(*this); }

  bool done() const { return outcome_->value.has_value(); }

  // The job must be done.
  T& result() const { return *outcome_->value; }

  auto operator co_await() const {
    struct Awaiter {
      bool await_ready() const { return outcome->value.has_value(); }
      void await_suspend(std::coroutine_handle<> waiter) const { outcome->waiter = waiter; }
      T await_resume() const { return *std::move(outcome->value); }
      Outcome* outcome;
    };
    return Awaiter{outcome_.get()};
  }

 private:
  Job(std::shared_ptr<Outcome> outcome, std::coroutine_handle<> frame)
      : outcome_(std::move(outcome)), frame_(frame) {}

  std::shared_ptr<Outcome> outcome_;
  std::coroutine_handle<> frame_;
};

using Step = Job<absl::Status>;

template <typename T>
using Fetch = Job<absl::StatusOr<T>>;

// For a result of which only the success matters.
template <typename T>
Step StatusOf(Fetch<T> fetch) {
  const absl::StatusOr<T> result = co_await fetch;
  co_return result.status();
}

}  // namespace quorate::follow

#define QUORATE_CO_RETURN_IF_ERROR(expression)                                 \
  do {                                                                         \
    if (absl::Status failure = (expression); !failure.ok()) co_return failure; \
  } while (false)

// QUORATE_AWAIT(const absl::Status proposed, context.Propose(command));
#define QUORATE_AWAIT(declaration, expression)          \
  const auto QUORATE_JOIN(job_, __LINE__) = expression; \
  declaration = co_await QUORATE_JOIN(job_, __LINE__)

#define QUORATE_AWAIT_OR_RETURN(expression)          \
  do {                                               \
    QUORATE_AWAIT(absl::Status failure, expression); \
    if (!failure.ok()) co_return failure;            \
  } while (false)

#define QUORATE_AWAIT_VALUE_OR_RETURN(declaration, expression)                                   \
  QUORATE_AWAIT(auto QUORATE_JOIN(result_, __LINE__), expression);                               \
  if (!QUORATE_JOIN(result_, __LINE__).ok()) co_return QUORATE_JOIN(result_, __LINE__).status(); \
  declaration = *std::move(QUORATE_JOIN(result_, __LINE__))

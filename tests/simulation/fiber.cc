#include "tests/simulation/fiber.h"

#include <fmt/format.h>

#include "member/common/base/check.h"

// The sanitizer builds use clang, and must be told when the stack changes.
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#include <sanitizer/common_interface_defs.h>
#define QUORATE_ASAN
#elif __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define QUORATE_TSAN
#endif
#endif

namespace quorate::simulation {
namespace {

constexpr size_t kFiberStackBytes = 1 << 20;

// Not a std::exception, so that the code under test does not catch it.
struct FiberUnwinding {};

// makecontext cannot pass a pointer.
thread_local Fiber* entering_fiber = nullptr;

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)), stack_(std::make_unique_for_overwrite<char[]>(kFiberStackBytes)) {
  inside_.stack = stack_.get();
  inside_.stack_bytes = kFiberStackBytes;
  getcontext(&inside_.registers);
  inside_.registers.uc_stack = {.ss_sp = stack_.get(), .ss_size = kFiberStackBytes};
  makecontext(&inside_.registers, Enter, 0);
#ifdef QUORATE_TSAN
  inside_.tsan_fiber = __tsan_create_fiber(0);
  outside_.tsan_fiber = __tsan_get_current_fiber();
#endif
}

Fiber::~Fiber() {
  QUORATE_CHECK(state_ != State::kRunning, "a fiber destroys itself");
  unwinding_ = true;
  if (state_ == State::kSuspended) Resume();
#ifdef QUORATE_TSAN
  __tsan_destroy_fiber(inside_.tsan_fiber);
#endif
}

void Fiber::Resume() {
  QUORATE_CHECK(state_ == State::kNew || state_ == State::kSuspended, "the fiber is not waiting");
  state_ = State::kRunning;
  entering_fiber = this;
  Switch(outside_, inside_);
}

void Fiber::Suspend() {
  state_ = State::kSuspended;
  Switch(inside_, outside_);
  if (unwinding_) throw FiberUnwinding();
}

void Fiber::Enter() {
  Fiber& self = *entering_fiber;
#ifdef QUORATE_ASAN
  __sanitizer_finish_switch_fiber(nullptr, &self.outside_.stack, &self.outside_.stack_bytes);
#endif
  try {
    self.body_();
  } catch (const FiberUnwinding&) {
    // The destructor is waiting for the switch below.
  }
  self.state_ = State::kFinished;
  self.Switch(self.inside_, self.outside_);
}

void Fiber::Switch(Context& from, Context& to) {
#ifdef QUORATE_ASAN
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(state_ == State::kFinished ? nullptr : &fake_stack, to.stack,
                                 to.stack_bytes);
#endif
#ifdef QUORATE_TSAN
  __tsan_switch_to_fiber(to.tsan_fiber, 0);
#endif
  swapcontext(&from.registers, &to.registers);
#ifdef QUORATE_ASAN
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
#endif
}

}  // namespace quorate::simulation
